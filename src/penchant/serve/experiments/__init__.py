"""Live experiments: who gets which arm, what the outcomes show, and how many users it takes."""
