"""Plain building blocks. None knows about the hub, and each shows what it is given as text, never as markup."""
