"""What nodes, gateways and workstations share: formats, the MQTT link and errors."""
