"""Installed at the top level, as the short name of `jaxcade.experiments`."""

from jaxcade.aliases import alias_unless_taken
from jaxcade.experiments import main

if __name__ == "__main__":
    main()
alias_unless_taken(__name__, __file__)
