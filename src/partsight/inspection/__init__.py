"""From boxes to a verdict: rules, the inspector, its records, qualification and the server."""
