"""What `detect`, `inspect` and `enhance` do: frames from a source, through a model, to the outputs."""
