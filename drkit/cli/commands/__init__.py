"""One module for each subcommand, with the subcommand's name.

Each defines ``SUMMARY``, ``DETAILS`` and ``POSITIONALS`` for the help, and ``configure_parser``,
which adds the options and sets the handler. The handler is wrapped in a lambda, so that building
the parser does not import it.
"""
