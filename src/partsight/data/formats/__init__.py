"""One module for each label format. Each turns files into records, and samples into files."""
