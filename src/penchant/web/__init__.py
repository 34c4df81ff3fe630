"""What the servers share: a database with migrations, the page layout, tokens, and the guard on every request."""
