-- Memory is searched by meaning wherever the extension is, even if it is added later.
DO $$
BEGIN
    CREATE EXTENSION IF NOT EXISTS vector WITH SCHEMA public;
EXCEPTION WHEN OTHERS THEN
    NULL;  -- The server does not have it, or this login may not create it.
END
$$;
