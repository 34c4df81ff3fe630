"""From files, frames and databases to tables, and from tables to lines and catalogues."""
