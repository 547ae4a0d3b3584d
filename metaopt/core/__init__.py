"""What a plugin is written with."""
