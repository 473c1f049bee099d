"""The gateway as a running program. These modules give a `Site` its sockets, clocks and store."""
