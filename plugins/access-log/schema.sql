CREATE TABLE route_minutes (
    route text,
    minute timestamptz,
    requests bigint NOT NULL,
    failures bigint NOT NULL,
    mean_ms double precision NOT NULL,
    max_ms double precision NOT NULL,
    PRIMARY KEY (route, minute)
);
