"""Installed at the top level, as the short name of `jaxcade.handlers`."""

from jaxcade.aliases import alias_unless_taken

alias_unless_taken(__name__, __file__)
