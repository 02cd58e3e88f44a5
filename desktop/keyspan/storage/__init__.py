"""What the hub stores for itself: the database and versioned files."""
