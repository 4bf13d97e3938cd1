"""Boxes, text, sheets and charts as pixels."""
