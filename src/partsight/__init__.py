"""Find small parts and defects in photographs."""
