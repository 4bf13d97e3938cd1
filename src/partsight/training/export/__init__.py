"""From trained weights to the graphs of a model folder."""
