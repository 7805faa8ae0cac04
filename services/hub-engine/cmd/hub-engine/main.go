// Command hub-engine serves the hub. --help lists its subcommands and settings.
package main

import hub "github.com/nicetry/engines/services/hub-engine"

func main() { hub.Program.Main() }
