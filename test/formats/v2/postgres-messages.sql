-- Dumped from database version 15.20 (Debian 15.20-0+deb12u1)
-- Dumped by pg_dump version 15.20 (Debian 15.20-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

INSERT INTO notices.bindings (namespace, pattern, queue, prefix, regex) VALUES ('shop{eu}', 'order.*', 'shop{eu}	bound@{1}', 'order', '^\.order\.[^.]*$');
INSERT INTO notices.bindings (namespace, pattern, queue, prefix, regex) VALUES ('', 'order.*', '	bound@{1}', 'order', '^\.order\.[^.]*$');

INSERT INTO notices.changed_keys (queue, seq, key, freed) VALUES ('shop{eu}	keyed', 29, 'a', false);
INSERT INTO notices.changed_keys (queue, seq, key, freed) VALUES ('shop{eu}	keyed', 32, 'b', false);
INSERT INTO notices.changed_keys (queue, seq, key, freed) VALUES ('	keyed', 34, 'a', false);
INSERT INTO notices.changed_keys (queue, seq, key, freed) VALUES ('shop{eu}	keyed', 36, 'a', false);
INSERT INTO notices.changed_keys (queue, seq, key, freed) VALUES ('shop{eu}	keyed', 38, 'a', false);
INSERT INTO notices.changed_keys (queue, seq, key, freed) VALUES ('	keyed', 40, 'b', false);
INSERT INTO notices.changed_keys (queue, seq, key, freed) VALUES ('	keyed', 43, 'a', false);
INSERT INTO notices.changed_keys (queue, seq, key, freed) VALUES ('	keyed', 46, 'a', false);
INSERT INTO notices.changed_keys (queue, seq, key, freed) VALUES ('shop{eu}	dead', 53, 'k', true);
INSERT INTO notices.changed_keys (queue, seq, key, freed) VALUES ('	dead', 61, 'k', true);

INSERT INTO notices.dedupe (queue, id, message_id, expires) VALUES ('shop{eu}	deduplicated', 'order:7', 'f4427450-d3dc-42d9-8a46-3289f037098f', 4952469388123);
INSERT INTO notices.dedupe (queue, id, message_id, expires) VALUES ('	deduplicated', 'order:7', '5dabcfc9-c793-4d25-ab9a-44237fa4a8f8', 4952469388129);

INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (58, '778', 1798869448166, 'shop{eu}', '{order.paid}', '{"at":1798869388161,"channel":"order.paid"}
"copy"');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (64, '784', 1798869448186, '', '{order.paid}', '{"at":1798869388184,"channel":"order.paid"}
"copy"');

INSERT INTO notices.leases (queue, last_seq, id, holder, taken_at, expires, seqs, turns) VALUES ('shop{eu}	held', 18, '01a20f1a-6f2e-489a-a844-fb83a68cb61d.1', '01a20f1a-6f2e-489a-a844-fb83a68cb61d', 1798869388026, 1798869418026, '{17,18}', '{0,0}');
INSERT INTO notices.leases (queue, last_seq, id, holder, taken_at, expires, seqs, turns) VALUES ('	held', 23, '2981dbe2-e0e1-4e7c-977b-b6b1777eed6b.1', '2981dbe2-e0e1-4e7c-977b-b6b1777eed6b', 1798869388058, 1798869418058, '{22,23}', '{0,0}');

INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	waiting', 0, 1, 0, 0, 0, false, NULL, '4362df25-17f1-49e4-9acb-3392c546597b', NULL, NULL, '{"at":1798869387872,"headers":{"tenant":"a|b é","tries":3,"urgent":true}}
{"id":7,"lines":[{"sku":"a|b","price":1.5}],"note":"two\nlines 😀"}');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	waiting', 0, 2, 0, 0, 0, false, NULL, '4fff6959-1c96-4538-9e13-422e4e361f7b', NULL, NULL, '{"at":1798869387873,"headers":{"tenant":"a|b é","tries":3,"urgent":true}}
{"id":7,"lines":[{"sku":"a|b","price":1.5}],"note":"two\nlines 😀"}');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	waiting', 0, 3, 0, 0, 0, false, NULL, '0707e191-6471-4b70-a89f-2916379b47d4', NULL, NULL, '{"at":1798869387981,"headers":{"tenant":"a|b é","tries":3,"urgent":true}}
"text"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	waiting', 0, 4, 0, 0, 0, false, NULL, 'e439b887-850a-4b12-addd-07fcd37c8356', NULL, NULL, '{"at":1798869387985,"headers":{"tenant":"a|b é","tries":3,"urgent":true}}
"text"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	waiting', 0, 5, 0, 0, 0, false, NULL, '7ce71d6c-4e1f-4be5-b07c-5013dad499ad', NULL, NULL, '{"at":1798869387991,"headers":{"tenant":"a|b é","tries":3,"urgent":true}}
0');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	waiting', 0, 6, 0, 0, 0, false, NULL, 'dda78de8-cd70-49f6-bfb5-e1a072c63219', NULL, NULL, '{"at":1798869387987,"headers":{"tenant":"a|b é","tries":3,"urgent":true}}
0');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	waiting', 0, 7, 0, 0, 0, false, NULL, '75465a1a-7394-4a94-8f70-d2e72685d47c', NULL, NULL, '{"at":1798869387993,"headers":{"tenant":"a|b é","tries":3,"urgent":true}}
null');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	waiting', 0, 8, 0, 0, 0, false, NULL, '99ca473b-406a-4869-8aba-9396b11f418e', NULL, NULL, '{"at":1798869387996,"headers":{"tenant":"a|b é","tries":3,"urgent":true}}
null');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	waiting', 0, 9, 0, 0, 0, false, NULL, '2643fa14-9bd9-4227-97f9-34fa2d1df7ab', NULL, NULL, '{"at":1798869387995,"type":"application/octet-stream; type=Uint8Array","base64":true,"headers":{"tenant":"a|b é","tries":3,"urgent":true}}
AAp8/w==');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	waiting', 0, 10, 0, 0, 0, false, NULL, '714e0a88-f324-4b0f-bcd2-0f8afe9aff51', NULL, NULL, '{"at":1798869388001,"type":"application/vnd.notices.devalue.v1+json; type=Uint8Array","headers":{"tenant":"a|b é","tries":3,"urgent":true}}
[{"at":1,"big":2,"tags":3,"byId":5,"none":-3,"bytes":8},["Date","1970-01-01T00:00:00.000Z"],["BigInt","1180591620717411303424"],["Set",4],"a",["Map",6,7],1,"one",["Uint8Array",9],["ArrayBuffer","Af8="]]');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	waiting', 0, 11, 0, 0, 0, false, NULL, 'da7c4d8e-dfba-4243-927f-32854abbed28', NULL, NULL, '{"at":1798869387999,"type":"application/octet-stream; type=Uint8Array","base64":true,"headers":{"tenant":"a|b é","tries":3,"urgent":true}}
AAp8/w==');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	delayed', 1798869393005, 12, 0, 0, 0, false, 1798869393005, '8ab6a5ea-e9a2-4f3f-b417-9eedd7e92bdb', NULL, NULL, '{"at":1798869388004}
"soon"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	waiting', 0, 13, 0, 0, 0, false, NULL, '481f1c18-2d03-4d14-911c-fe55db4c843a', NULL, NULL, '{"at":1798869388006,"type":"application/vnd.notices.devalue.v1+json; type=Uint8Array","headers":{"tenant":"a|b é","tries":3,"urgent":true}}
[{"at":1,"big":2,"tags":3,"byId":5,"none":-3,"bytes":8},["Date","1970-01-01T00:00:00.000Z"],["BigInt","1180591620717411303424"],["Set",4],"a",["Map",6,7],1,"one",["Uint8Array",9],["ArrayBuffer","Af8="]]');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	delayed', 4952469388009, 14, 0, 0, 0, false, 4952469388009, '7e2c5645-4c6d-41d5-aecb-2df1e45a4373', NULL, NULL, '{"at":1798869388008}
"in a century"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	delayed', 1798869393010, 15, 0, 0, 0, false, 1798869393010, 'b0114db6-4b9e-47af-8e2f-14d949af2188', NULL, NULL, '{"at":1798869388010}
"soon"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	expiring', 0, 16, 0, 0, 0, false, NULL, '426f4dd8-c854-470a-9c7c-c0d7fa988b7f', NULL, NULL, '{"at":1798869388013,"expires":4952469388013}
"within a century"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	held', 0, 18, 0, 0, 0, false, NULL, 'b3be6cc2-3623-483f-9e50-fd4034a32007', NULL, NULL, '{"at":1798869388015}
"held"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	held', 0, 19, 0, 0, 0, false, NULL, '44eb442f-36ca-48b7-9149-9cd6242c80fb', NULL, NULL, '{"at":1798869388015}
"behind"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	delayed', 4952469388018, 20, 0, 0, 0, false, 4952469388018, 'd33b5f4d-944f-4011-a8ed-3bd26e353241', NULL, NULL, '{"at":1798869388017}
"in a century"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	expiring', 0, 21, 0, 0, 0, false, NULL, '46e5aece-45c4-4031-b8fa-9ea88eef726b', NULL, NULL, '{"at":1798869388021,"expires":4952469388021}
"within a century"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	held', 0, 23, 0, 0, 0, false, NULL, '195b8762-9ec2-41ee-ae60-bbf42ca7d01b', NULL, NULL, '{"at":1798869388033}
"held"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	held', 0, 24, 0, 0, 0, false, NULL, 'ae19d5b2-5ee1-46eb-9187-75f41b208842', NULL, NULL, '{"at":1798869388033}
"behind"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	retried', 0, 27, 1, 1, 0, false, NULL, '814c1c2d-1d77-4a90-a21a-5e693113103e', NULL, NULL, '{"at":1798869388062}
"failed once"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	keyed', -1, 28, 0, 0, 0, false, NULL, '8b262c35-69cd-4b56-9a4d-4e6c3234f7de', 'a', NULL, '{"at":1798869388098}
"a1"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	retried', 0, 30, 1, 1, 0, false, NULL, '3b217b4e-d705-47b9-abaa-db91424c248f', NULL, NULL, '{"at":1798869388087}
"failed once"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	keyed', -1, 31, 0, 0, 0, false, NULL, '43618d46-0928-4e66-bd67-2326bab85efd', 'b', NULL, '{"at":1798869388112}
"b1"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	keyed', -1, 33, 0, 0, 0, false, NULL, '8728bf06-7a19-4dd5-8251-f7c6f11e947f', 'a', NULL, '{"at":1798869388114}
"a1"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	keyed', -1, 35, 0, 0, 0, false, NULL, '7933cd98-f0f9-411b-88f6-18e3a85dfe03', 'a', NULL, '{"at":1798869388117}
"a2"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	keyed', -1, 37, 0, 0, 0, false, NULL, '718db99d-0bfb-46b4-80bc-b5956f27d0dc', 'a', NULL, '{"at":1798869388119}
"a3"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	keyed', -1, 39, 0, 0, 0, false, NULL, 'cb0fb17e-ee10-4fb4-bae0-170f7a024f11', 'b', NULL, '{"at":1798869388119}
"b1"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	deduplicated', 0, 41, 0, 0, 0, false, NULL, 'f4427450-d3dc-42d9-8a46-3289f037098f', NULL, NULL, '{"at":1798869388121}
"first"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	keyed', -1, 42, 0, 0, 0, false, NULL, '5e3c312e-945b-47fc-8298-8ac9248698f0', 'a', NULL, '{"at":1798869388124}
"a2"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	keyed', -1, 45, 0, 0, 0, false, NULL, '1bf02ba6-aec3-49c8-994c-b34f6302cc9b', 'a', NULL, '{"at":1798869388126}
"a3"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	deduplicated', 0, 47, 0, 0, 0, false, NULL, '5dabcfc9-c793-4d25-ab9a-44237fa4a8f8', NULL, NULL, '{"at":1798869388128}
"first"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	dead', -2, 52, 1, 0, 0, false, NULL, '856bd941-04e8-4da5-bdd8-89ba15060075', 'k', '{"attempt":1,"diedAt":1798869388139,"error":{"name":"Error","message":"card declined","code":"E_CARD","stack":"Error: card declined\n    at pay"}}', '{"at":1798869388133,"type":"application/octet-stream; type=Uint8Array","base64":true,"headers":{"tenant":"a|b é","tries":3,"urgent":true}}
/wA=');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	dead', 0, 55, 0, 0, 0, true, NULL, '07f854c0-992c-4845-9b6e-f7c846f2970c', NULL, NULL, '{"at":1798869388125}
"redriven"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	bound@{1}', 0, 59, 0, 0, 0, false, NULL, 'fc48417a-bcf4-4c40-b7dc-e7c34253fdcd', NULL, NULL, '{"at":1798869388161,"channel":"order.paid"}
"copy"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	limited', 0, 62, 0, 0, 0, false, NULL, '38fac379-20bb-4146-826d-d10901e94dfa', NULL, NULL, '{"at":1798869388176}
"only"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	dead', -2, 60, 1, 0, 0, false, NULL, 'd503dd27-70d9-4552-884d-ddabf6a1823a', 'k', '{"attempt":1,"diedAt":1798869388167,"error":{"name":"Error","message":"card declined","code":"E_CARD","stack":"Error: card declined\n    at pay"}}', '{"at":1798869388151,"type":"application/octet-stream; type=Uint8Array","base64":true,"headers":{"tenant":"a|b é","tries":3,"urgent":true}}
/wA=');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	dead', 0, 63, 0, 0, 0, true, NULL, '75842c1e-6a1b-4831-8737-46a2017bcac9', NULL, NULL, '{"at":1798869388133}
"redriven"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	bound@{1}', 0, 65, 0, 0, 0, false, NULL, '46ce5d09-46d4-4656-b878-6d2dd6ba3a81', NULL, NULL, '{"at":1798869388184,"channel":"order.paid"}
"copy"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	limited', 0, 66, 0, 0, 0, false, NULL, '3ce19a98-1789-4b9e-8171-61cfbabe7e7d', NULL, NULL, '{"at":1798869388190}
"only"');

INSERT INTO notices.migrations (version, applied_at) VALUES (1, '2027-01-02 05:56:27.912412+00');

INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('	waiting', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('shop{eu}	waiting', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('shop{eu}	delayed', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('	delayed', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('shop{eu}	expiring', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('shop{eu}	held', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('	expiring', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('	held', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('shop{eu}	retried', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('	retried', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('shop{eu}	keyed', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('	keyed', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('shop{eu}	deduplicated', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('shop{eu}	dead', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('	deduplicated', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('	dead', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('shop{eu}	bound@{1}', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('shop{eu}	limited', 1, 3153600000000, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('	bound@{1}', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('	limited', 1, 3153600000000, NULL, NULL, NULL);

INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869507962, '5c0e254e-fc71-483b-b8ea-2aff4250069b', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869507968, 'cd5fc375-9f41-4a72-b043-f798d84099c4', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869507984, 'a0231278-1c1c-49ee-9f02-268f6b862b49', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869507989, '06c90e2e-4cc5-4419-9506-cf9403d7ec13', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869507995, 'b64c0fb5-9265-4c15-a75c-ab9823146bf1', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869507990, 'ff241272-03ec-43d6-939e-bc3319f13d7a', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869507997, '0ef49953-f646-4304-9e35-4e2ab4f6e30c', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508000, '9358bb03-74be-42d1-9a34-1d456f5a9f00', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869507999, '42c85707-4fd5-4772-a86f-13816177970d', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508006, '3f95f322-308d-40f3-b894-bb4ecb034221', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508003, '93fc626c-b7ca-4968-8f3b-4ee191b81e92', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508008, 'e6a05e2f-7ff2-4215-95f1-01859f5b4753', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508010, '2a4f2cbb-00cc-43af-b876-d01e0eb2710e', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508012, 'da9ba858-e65a-45a0-8568-b5673b49bf3e', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508013, 'cd911678-d665-436f-9552-b06351b69f54', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508017, 'a6230d57-1c1f-41d8-93f5-4a3b990d3d8e', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508019, '744d26bb-6d3e-4bef-aec4-295846fb45ea', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508020, '292c03d6-0a72-4026-af6c-cba61cea2b3f', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508024, '6d78a3ed-1701-4814-a9b5-73418ecaca8d', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508037, '8c7ad387-8f92-4f17-be28-fd9ccdfc1c91', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508043, '26717384-e91d-4db0-9f0c-0fa77e689e97', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508066, '622dae08-96f9-4008-9c01-c55c1fd2e02a', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508077, '80017745-98a0-4cb8-9063-454e9d0920bd', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508090, 'ccf1f49f-8233-4827-b37a-25a851c266ed', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508095, 'da09e1bd-ad3c-49e8-9400-4b9cb463e04e', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508102, '7d1ea728-21db-4ce6-af46-f4e7b0673977', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508111, '2500061e-0f11-4b31-bf14-4dcf0a2a6a60', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508116, '8d8a4399-3808-471c-8fae-64e2c1ea2f90', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508118, 'b6935fb2-c10a-42ad-a9b8-0ae1697b2584', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508120, '4de43e1b-c4ca-42aa-a006-ddf46c38005a', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508123, 'b6e56102-21f7-42ce-af28-c634a290e601', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508122, 'bf3a3772-ff38-431f-b13d-6dce069832ca', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508125, '17f0f721-c4ff-4285-910c-f46fac938911', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508128, '413d4187-b5b4-4ce1-824f-a558e5d4c60c', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508129, '0c0aebda-e480-4460-9230-d4d9bd38d0d2', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508129, '31cde8ab-42da-400f-903a-c7fee6dad9df', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508131, '6cac020d-001c-4424-a952-c672db0ee4e6', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508134, '1d6ddde2-39fa-45ca-849d-9c2989fd8a0d', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508136, 'c1820513-784f-4e7e-b68d-307a46d198d0', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508137, 'dfd1a8b6-78d4-413e-b057-8d170c8c38e0', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508143, '8cee4e6f-bd8a-432c-8411-35bc523af999', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508151, '7de97a06-1005-4f75-a6f2-151d44e1c57f', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508154, '3b4c01eb-1df9-4d61-a170-5107fc02c433', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508165, 'cd69365a-095d-4941-8891-daa8af47478a', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508171, '596bf7f0-5d11-46d7-a33b-8e9c0f96b298', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508180, '88c46079-eee9-47c4-b658-dc74aac55ee4', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508188, '280dfb73-5c6c-414c-8ee4-c11658b168d4', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869508193, 'd08eb816-ec51-4627-8d02-191c15496548', '[]');

INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('shop{eu}	held', 1, 0, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('	held', 1, 0, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('shop{eu}	retried', 0, 1, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('	retried', 0, 1, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('shop{eu}	dead', 0, 1, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('shop{eu}	dead', 0, 1, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('	dead', 0, 1, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('	dead', 0, 1, false);

SELECT pg_catalog.setval('notices.seq', 66, true);
