"""The commands of a station."""
