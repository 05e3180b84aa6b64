--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'SQL_ASCII';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: digests; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.digests (
    sink text NOT NULL,
    covered_until bigint NOT NULL
);


--
-- Name: evidence; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.evidence (
    id text NOT NULL,
    priority integer NOT NULL,
    stored_at bigint NOT NULL,
    bytes bigint NOT NULL
);


--
-- Name: fleet_version; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.fleet_version (
    version integer NOT NULL
);


--
-- Name: incidents; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.incidents (
    id text NOT NULL,
    sensor text NOT NULL,
    kind text NOT NULL,
    priority integer NOT NULL,
    closed integer NOT NULL,
    attacker bytea NOT NULL,
    target bytea NOT NULL,
    first_seen bigint NOT NULL,
    last_seen bigint NOT NULL,
    progress integer NOT NULL,
    updated_at bigint NOT NULL,
    stored_at bigint NOT NULL,
    worth integer NOT NULL,
    mark integer DEFAULT 0 NOT NULL,
    note text DEFAULT ''::text NOT NULL,
    body text NOT NULL
);


--
-- Name: outbox; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.outbox (
    sink text NOT NULL,
    "position" bigint NOT NULL,
    priority integer NOT NULL,
    stored_at bigint NOT NULL,
    body bytea NOT NULL
);


--
-- Name: scanners; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.scanners (
    source bytea NOT NULL,
    incident text NOT NULL,
    active_at bigint NOT NULL,
    drawn_at bigint NOT NULL
);


--
-- Name: schema_version; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.schema_version (
    version integer NOT NULL
);


--
-- Name: sensors; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.sensors (
    name text NOT NULL,
    heard_at bigint NOT NULL,
    sent_at bigint NOT NULL,
    heartbeat text NOT NULL
);


--
-- Name: sightings; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.sightings (
    source bytea NOT NULL,
    sensor text NOT NULL,
    protocol integer NOT NULL,
    misses integer NOT NULL,
    sent_at bigint NOT NULL,
    stored_at bigint NOT NULL,
    judged integer NOT NULL,
    body text NOT NULL
);


--
-- Name: silences; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.silences (
    id text NOT NULL,
    attacker text,
    target text,
    port integer,
    kind text,
    until bigint NOT NULL,
    note text NOT NULL
);


--
-- Name: turns; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.turns (
    taken_at bigint NOT NULL
);


--
-- Data for Name: digests; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.digests (sink, covered_until) FROM stdin;
\.


--
-- Data for Name: evidence; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.evidence (id, priority, stored_at, bytes) FROM stdin;
\.


--
-- Data for Name: fleet_version; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.fleet_version (version) FROM stdin;
1
\.


--
-- Data for Name: incidents; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.incidents (id, sensor, kind, priority, closed, attacker, target, first_seen, last_seen, progress, updated_at, stored_at, worth, mark, note, body) FROM stdin;
51aafcd4c05f37a8	vm3	anomaly	1	1	\\x00000000000000000000ffffcb007142	\\x00000000000000000000ffffc6336401	1700173000397500000	1700173003754500000	10	1700173003755500000	1798912767415200737	1	0		{"id":"51aafcd4c05f37a8","state":"closed","kind":"anomaly","priority":"medium","direction":"unknown","attacker":"203.0.113.66","target":"198.51.100.1","attacker_port":34268,"target_port":443,"protocol":6,"first_seen":1700173000397500000,"last_seen":1700173003754500000,"opened_at":1700173001000000000,"updated_at":1700173003755500000,"connections":48,"packets":288,"attackers":1,"targets":1,"ports":1,"confidence":0.975,"explanation":"203.0.113.66 was seen 48 times in 3.4 s using TCP port 443 on 198.51.100.1 in a way unlike anything that this site has shown.","drivers":{"channel_sessions_2s":280.0,"source_connections_2s":280.0,"channel_sessions_2m":280.0,"channel_short_2m":280.0},"answered_ports":[],"got_in":false,"proven":false,"via_proxy":false,"bundle":"default+site-1"}
9e3779b97f4a7c15	vm2	privilege_escalation	2	1	\\x00000000000000000000ffffcb007109	\\x00000000000000000000ffffc000020a	1700259200000000000	1700259201000000000	12	1700259202000000000	1798912767415200737	2	0		{"id":"9e3779b97f4a7c15","state":"closed","kind":"privilege_escalation","priority":"high","direction":"inbound","attacker":"203.0.113.9","target":"192.0.2.10","attacker_port":40000,"target_port":80,"protocol":6,"first_seen":1700259200000000000,"last_seen":1700259201000000000,"opened_at":1700259200500000000,"updated_at":1700259202000000000,"connections":5000,"packets":5000,"attackers":1,"targets":1,"ports":1,"confidence":0.99,"explanation":"Like known attacks.","drivers":{"count":511.0,"serror_rate":1.0},"answered_ports":[],"got_in":false,"proven":false,"via_proxy":false,"bundle":"default"}
b8a57082f2000ba5	vm2	host_sweep	0	1	\\x00000000000000000000ffffc63364c8	\\x00000000000000000000ffffc633640e	1700086500100000000	1700086505951000000	8	1700086999423529394	1798912767415200737	0	0		{"id":"b8a57082f2000ba5","state":"closed","kind":"host_sweep","priority":"low","direction":"unknown","attacker":"198.51.100.200","target":"198.51.100.14","attacker_port":33486,"target_port":9100,"protocol":6,"first_seen":1700086500100000000,"last_seen":1700086505951000000,"opened_at":1700086501034105839,"updated_at":1700086999423529394,"connections":118,"packets":118,"attackers":1,"targets":118,"ports":1,"confidence":1.0,"explanation":"198.51.100.200 tried TCP port 9100 on 118 hosts in 5.9 s; 100% of its tries were refused, and 0% went unanswered or unfinished.","drivers":{"failed":1.0,"source_misses_per_subnet_4h":13.0,"source_miss_share_2s":1.0,"source_miss_share_2m":1.0},"answered_ports":[],"got_in":false,"proven":false,"via_proxy":false,"bundle":"default"}
ec2c46d013fb9983	vm1	syn_flood	2	0	\\x00000000000000000000ffff2c68143b	\\x00000000000000000000ffffc6336401	1700345600000000000	1700345600299900000	4	1700345600299900000	1798912767415200737	4	0		{"id":"ec2c46d013fb9983","state":"open","kind":"syn_flood","priority":"high","direction":"unknown","attacker":"44.104.20.59","target":"198.51.100.1","attacker_port":20411,"target_port":80,"protocol":6,"first_seen":1700345600000000000,"last_seen":1700345600299900000,"opened_at":1700345600299900000,"updated_at":1700345600299900000,"connections":3000,"packets":3000,"attackers":3000,"targets":1,"ports":1,"confidence":1.0,"explanation":"3,000 TCP packets from 3,000 sources reached 198.51.100.1 port 80 in 0.3 s (10,003 a second); 3,000 handshakes never completed.","drivers":{"target_surge":3000.0,"source_failed_share_4h":1.0,"target_failed_packets_2s":3000.0,"target_packets_2s":3000.0},"answered_ports":[],"got_in":false,"proven":false,"via_proxy":false,"bundle":"default+site-1"}
f04fbc3d578a64d4	vm1	brute_force	0	1	\\x00000000000000000000ffffcb007102	\\x00000000000000000000ffffc6336401	1700086700000000000	1700086707360000000	8	1700086999423529394	1798912767415200737	0	0		{"id":"f04fbc3d578a64d4","state":"closed","kind":"brute_force","priority":"low","direction":"unknown","attacker":"203.0.113.2","target":"198.51.100.1","attacker_port":33716,"target_port":22,"protocol":6,"first_seen":1700086700000000000,"last_seen":1700086707360000000,"opened_at":1700086701134105839,"updated_at":1700086999423529394,"connections":30,"packets":210,"attackers":1,"targets":1,"ports":1,"confidence":0.998,"explanation":"203.0.113.2 made 30 short sessions to SSH (port 22) on 198.51.100.1 in 7.4 s, of about 2.9 kB each; 97% were alike in size. No long or large session followed.","drivers":{"channel_alike_share_4h":0.75,"src_bytes":1340.0,"closed":1.0,"server_last":1.0},"answered_ports":[],"got_in":false,"proven":true,"via_proxy":false,"bundle":"default"}
b26dfcb7eab282e1	fleet	port_scan	0	0	\\x00000000000000000000ffffcb007142	\\x00000000000000000000ffffc0000203	1700000000000000000	1700000000000000000	0	1798912767427436544	1798912767432020692	4	0		{"id":"b26dfcb7eab282e1","state":"open","kind":"port_scan","priority":"low","direction":"inbound","attacker":"203.0.113.66","target":"192.0.2.3","attacker_port":40000,"target_port":22,"protocol":6,"first_seen":1700000000000000000,"last_seen":1700000000000000000,"opened_at":1798912767427436544,"updated_at":1798912767427436544,"connections":12,"packets":12,"attackers":1,"targets":3,"ports":4,"confidence":1.0,"explanation":"203.0.113.66 made 12 failed TCP probes on 3 hosts in 0.01 s; ports tried include 22. 3 sensors (vm1, vm2, vm3) saw at most 4 each.","drivers":{},"answered_ports":[],"got_in":false,"proven":false,"via_proxy":false,"bundle":""}
9d243141a6a96907	vm3	port_scan	0	1	\\x00000000000000000000ffffcb007101	\\x00000000000000000000ffffc6336401	1700086450000000000	1700086450199100000	8	1700086999423529394	1798912767415200737	3	1	seen by the night shift	{"id":"9d243141a6a96907","state":"closed","kind":"port_scan","priority":"low","direction":"unknown","attacker":"203.0.113.1","target":"198.51.100.1","attacker_port":61000,"target_port":35,"protocol":6,"first_seen":1700086450000000000,"last_seen":1700086450199100000,"opened_at":1700086450334105839,"updated_at":1700086999423529394,"connections":200,"packets":201,"attackers":1,"targets":1,"ports":200,"confidence":1.0,"explanation":"203.0.113.1 tried 200 TCP ports on 198.51.100.1 in 0.2 s; 100% of its tries were refused, and 0% went unanswered or unfinished. Ports that answered: 22.","drivers":{"failed":1.0,"source_same_port_share_2s":0.97,"source_misses_per_subnet_4h":34.0,"source_misses_4h":34.0},"answered_ports":[22],"got_in":false,"proven":false,"via_proxy":false,"bundle":"default"}
\.


--
-- Data for Name: outbox; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.outbox (sink, "position", priority, stored_at, body) FROM stdin;
\.


--
-- Data for Name: scanners; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.scanners (source, incident, active_at, drawn_at) FROM stdin;
\\x00000000000000000000ffffcb007142	b26dfcb7eab282e1	1798912767427436544	1798912767427436544
\.


--
-- Data for Name: schema_version; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.schema_version (version) FROM stdin;
1
\.


--
-- Data for Name: sensors; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.sensors (name, heard_at, sent_at, heartbeat) FROM stdin;
vm3	1798912767419857801	1700000000000000000	{"time":1700000000000000000,"interval":10,"version":"","bundle":"","packets":0,"dropped":0,"problem":"","stopping":false}
vm1	1798912767422321692	1700000001000000000	{"time":1700000001000000000,"interval":10,"version":"","bundle":"","packets":0,"dropped":0,"problem":"","stopping":false}
vm2	1798912767422321692	1700000001000000000	{"time":1700000001000000000,"interval":10,"version":"","bundle":"","packets":0,"dropped":0,"problem":"","stopping":false}
\.


--
-- Data for Name: sightings; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.sightings (source, sensor, protocol, misses, sent_at, stored_at, judged, body) FROM stdin;
\\x00000000000000000000ffffcb007142	vm1	6	4	1700000000000000000	1798912767419857801	1	{"source":"203.0.113.66","protocol":6,"misses":4,"hosts":1,"connections":4,"packets":4,"first_seen":1700000000000000000,"last_seen":1700000000000000000,"target":"192.0.2.1","source_port":40000,"ports":[22],"direction":"inbound","via_proxy":false}
\\x00000000000000000000ffffcb007142	vm2	6	4	1700000000000000000	1798912767419857801	1	{"source":"203.0.113.66","protocol":6,"misses":4,"hosts":1,"connections":4,"packets":4,"first_seen":1700000000000000000,"last_seen":1700000000000000000,"target":"192.0.2.2","source_port":40000,"ports":[22],"direction":"inbound","via_proxy":false}
\\x00000000000000000000ffffcb007142	vm3	6	4	1700000000000000000	1798912767419857801	1	{"source":"203.0.113.66","protocol":6,"misses":4,"hosts":1,"connections":4,"packets":4,"first_seen":1700000000000000000,"last_seen":1700000000000000000,"target":"192.0.2.3","source_port":40000,"ports":[22],"direction":"inbound","via_proxy":false}
\\x00000000000000000000ffffcb00714d	vm1	6	4	1700000001000000000	1798912767422321692	1	{"source":"203.0.113.77","protocol":6,"misses":4,"hosts":1,"connections":4,"packets":4,"first_seen":1700000001000000000,"last_seen":1700000001000000000,"target":"192.0.2.1","source_port":40000,"ports":[22],"direction":"inbound","via_proxy":false}
\\x00000000000000000000ffffcb00714d	vm2	6	4	1700000001000000000	1798912767422321692	1	{"source":"203.0.113.77","protocol":6,"misses":4,"hosts":1,"connections":4,"packets":4,"first_seen":1700000001000000000,"last_seen":1700000001000000000,"target":"192.0.2.2","source_port":40000,"ports":[22],"direction":"inbound","via_proxy":false}
\.


--
-- Data for Name: silences; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.silences (id, attacker, target, port, kind, until, note) FROM stdin;
\.


--
-- Data for Name: turns; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.turns (taken_at) FROM stdin;
0
\.


--
-- Name: digests digests_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.digests
    ADD CONSTRAINT digests_pkey PRIMARY KEY (sink);


--
-- Name: evidence evidence_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.evidence
    ADD CONSTRAINT evidence_pkey PRIMARY KEY (id);


--
-- Name: fleet_version fleet_version_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.fleet_version
    ADD CONSTRAINT fleet_version_pkey PRIMARY KEY (version);


--
-- Name: incidents incidents_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.incidents
    ADD CONSTRAINT incidents_pkey PRIMARY KEY (id, sensor);


--
-- Name: outbox outbox_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (sink, "position");


--
-- Name: scanners scanners_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.scanners
    ADD CONSTRAINT scanners_pkey PRIMARY KEY (source);


--
-- Name: schema_version schema_version_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.schema_version
    ADD CONSTRAINT schema_version_pkey PRIMARY KEY (version);


--
-- Name: sensors sensors_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.sensors
    ADD CONSTRAINT sensors_pkey PRIMARY KEY (name);


--
-- Name: sightings sightings_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.sightings
    ADD CONSTRAINT sightings_pkey PRIMARY KEY (source, sensor, protocol);


--
-- Name: silences silences_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.silences
    ADD CONSTRAINT silences_pkey PRIMARY KEY (id);


--
-- Name: evidence_expiry; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX evidence_expiry ON public.evidence USING btree (priority, stored_at);


--
-- Name: incidents_expiry; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX incidents_expiry ON public.incidents USING btree (worth, stored_at);


--
-- Name: incidents_search; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX incidents_search ON public.incidents USING btree (last_seen, id, sensor, first_seen, priority, closed, mark, kind, attacker, target);


--
-- Name: sightings_expiry; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX sightings_expiry ON public.sightings USING btree (stored_at);


--
-- Name: sightings_unjudged; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX sightings_unjudged ON public.sightings USING btree (stored_at) WHERE (judged = 0);


--
-- PostgreSQL database dump complete
--


