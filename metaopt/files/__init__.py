"""Files and streams: atomic writes, locks, text, CSV and messages."""
