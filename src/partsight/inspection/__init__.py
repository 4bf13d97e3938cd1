"""From a photograph to a verdict: what is observed in it, the rules that judge that, and the record."""
