"""General-purpose widgets. None talks to the hub, and each shows what it is given as text, never as markup."""
