"""The stored and exchanged formats. `make schemas` regenerates the code from the .proto files."""
