"""Dead webhooks, dead aggregated APIs, and deletions that cannot finish."""
