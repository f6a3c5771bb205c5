BEGIN IMMEDIATE;

CREATE TABLE IF NOT EXISTS orders (
    id INTEGER PRIMARY KEY,
    customer TEXT NOT NULL,
    item TEXT NOT NULL,
    total_cents INTEGER NOT NULL,
    status TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS refunds (
    idempotency_key TEXT PRIMARY KEY,
    order_id INTEGER NOT NULL REFERENCES orders,
    amount_cents INTEGER NOT NULL,
    reason TEXT NOT NULL
);

INSERT OR IGNORE INTO orders VALUES
    (1041, 'Ada Okafor', 'Coffee grinder', 8900, 'shipped'),
    (1042, 'Ada Okafor', 'Glass teapot', 3450, 'delivered'),
    (1043, 'Bram Peeters', 'Kettle', 5200, 'delivered');

COMMIT;
