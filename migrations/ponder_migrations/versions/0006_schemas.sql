-- Which views are Ponder's, among whatever else their schema holds. Each migration fills it.
CREATE TABLE ponder.views (name text PRIMARY KEY);
