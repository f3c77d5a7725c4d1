"""Named backend profiles, one TOML file each."""
