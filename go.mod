module highwater.example/highwater

go 1.26.0

toolchain go1.26.8

ignore node_modules
