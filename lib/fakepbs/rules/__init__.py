"""How PBS reads and writes values. The `pbs` module, the server, the commands and PTL all use these."""
