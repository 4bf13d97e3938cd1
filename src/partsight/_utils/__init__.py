"""Files, folders, cores, signals and wording, for every layer."""
