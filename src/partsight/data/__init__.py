"""Labelled photographs: reading, writing, splitting and checking them."""
