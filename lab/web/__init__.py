"""Web clients as rows of exchanges: real tools from nginx's log, and simulated ones."""
