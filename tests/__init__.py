"""A regular package, since pgx installs one of this name that would otherwise hide it."""
