-- Daily counts from each machine. A session counts wholly on the UTC day on which it began.

CREATE SCHEMA IF NOT EXISTS gauged;

CREATE TABLE gauged.version (number integer NOT NULL);

-- One project on one machine. Clones that share a mark are one repository.
CREATE TABLE gauged.clones (
    id uuid PRIMARY KEY,
    machine uuid NOT NULL,
    marks text[] NOT NULL,
    name text
);

CREATE TABLE gauged.days (
    clone uuid NOT NULL REFERENCES gauged.clones ON DELETE CASCADE,
    day date NOT NULL,
    mode text NOT NULL,
    -- Of the exact counts here and in item_days, so that a push sends only what changed.
    digest text NOT NULL,
    sessions integer NOT NULL,
    requests integer,
    tokens bigint,
    PRIMARY KEY (clone, day, mode)
);

CREATE TABLE gauged.items (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    clone uuid NOT NULL REFERENCES gauged.clones ON DELETE CASCADE,
    mode text NOT NULL,
    kind text NOT NULL,
    name text NOT NULL,
    UNIQUE (clone, mode, kind, name)
);

-- Null is unknown: old versions record no listing, the use of an instruction leaves no trace,
-- and a model may have no price.
CREATE TABLE gauged.item_days (
    item bigint NOT NULL REFERENCES gauged.items ON DELETE CASCADE,
    day date NOT NULL,
    offered integer,
    used integer,
    uses integer,
    carried_tokens double precision,
    unpriced_tokens double precision NOT NULL,
    dollars double precision,
    PRIMARY KEY (item, day)
);
CREATE INDEX ON gauged.item_days (day);

-- The sums of item_days under each month's first day, which keep a report on a year quick.
CREATE TABLE gauged.item_months (
    LIKE gauged.item_days INCLUDING ALL,
    FOREIGN KEY (item) REFERENCES gauged.items ON DELETE CASCADE
);
