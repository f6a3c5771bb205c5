"""Makes jobs of requests in OpenAI's protocols. It knows no HTTP and no database."""
