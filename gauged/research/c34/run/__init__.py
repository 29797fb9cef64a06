"""Running C34 on the user's own documents."""
