module github.com/nicetry/engines/services/bus-engine

go 1.26.0

require github.com/nicetry/engines/pkg v0.0.0

replace github.com/nicetry/engines/pkg => ../../pkg
