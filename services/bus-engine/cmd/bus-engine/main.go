// Command bus-engine serves the bus. Run it with --help for its settings and subcommands.
package main

import bus "github.com/nicetry/engines/services/bus-engine"

func main() { bus.Program.Main() }
