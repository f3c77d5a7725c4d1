"""Built-in instruments, one TOML file each."""
