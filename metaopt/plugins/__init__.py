"""Finding what a spec names: registered plugins, and users' own files."""
