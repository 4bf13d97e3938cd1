"""The handshake over Modbus TCP, MQTT and OPC UA. Each link only carries values, and is an extra."""
