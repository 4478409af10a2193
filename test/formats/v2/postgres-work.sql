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

INSERT INTO notices.changed_keys (queue, seq, key, freed) VALUES ('shop{eu}	keyRate', 35, 'a', false);
INSERT INTO notices.changed_keys (queue, seq, key, freed) VALUES ('shop{eu}	keyRate', 37, 'b', false);
INSERT INTO notices.changed_keys (queue, seq, key, freed) VALUES ('	keyRate', 42, 'a', false);
INSERT INTO notices.changed_keys (queue, seq, key, freed) VALUES ('	keyRate', 46, 'b', false);

INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (1, '727', 1798869449039, 'shop{eu}', '{"shop{eu}	rate	queue"}', '["shop{eu}\trate\tqueue", ["queue:info"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (2, '728', 1798869449056, '', '{"	rate	queue"}', '["\trate\tqueue", ["queue:info"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (3, '730', 1798869449093, 'shop{eu}', '{"shop{eu}	keyRate	queue"}', '["shop{eu}\tkeyRate\tqueue", ["queue:info"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (4, '733', 1798869449113, 'shop{eu}', '{"shop{eu}	concurrency	queue"}', '["shop{eu}\tconcurrency\tqueue", ["queue:info"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (5, '734', 1798869449113, '', '{"	keyRate	queue"}', '["\tkeyRate\tqueue", ["queue:info"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (8, '737', 1798869449141, '', '{"	concurrency	queue"}', '["\tconcurrency\tqueue", ["queue:info"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (9, '738', 1798869449143, 'shop{eu}', '{"shop{eu}	rate	rate"}', '["shop{eu}\trate\trate", ["rate:"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (12, '741', 1798869449160, '', '{"	rate	rate"}', '["\trate\trate", ["rate:"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (13, '743', 1798869449166, 'shop{eu}', '{"shop{eu}	rate	rate"}', '["shop{eu}\trate\trate", ["rate:"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (14, '746', 1798869449176, 'shop{eu}', '{"shop{eu}	rate	rate"}', '["shop{eu}\trate\trate", ["rate:"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (15, '749', 1798869449186, '', '{"	rate	rate"}', '["\trate\trate", ["rate:"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (16, '752', 1798869449200, 'shop{eu}', '{"shop{eu}	rate	rate"}', '["shop{eu}\trate\trate", ["rate:"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (17, '753', 1798869449200, '', '{"	rate	rate"}', '["\trate\trate", ["rate:"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (23, '757', 1798869449223, '', '{"	rate	rate"}', '["\trate\trate", ["rate:"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (27, '759', 1798869449233, 'shop{eu}', '{"shop{eu}	keyRate	keyrate"}', '["shop{eu}\tkeyRate\tkeyrate", ["keyrate:a"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (30, '761', 1798869449237, 'shop{eu}', '{"shop{eu}	keyRate	keyrate"}', '["shop{eu}\tkeyRate\tkeyrate", ["keyrate:a"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (32, '764', 1798869449244, '', '{"	keyRate	keyrate"}', '["\tkeyRate\tkeyrate", ["keyrate:a"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (33, '766', 1798869449255, '', '{"	keyRate	keyrate"}', '["\tkeyRate\tkeyrate", ["keyrate:a"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (39, '770', 1798869449272, 'shop{eu}', '{"shop{eu}	concurrency	slots"}', '["shop{eu}\tconcurrency\tslots", ["slots:"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (47, '777', 1798869449307, 'shop{eu}', '{"shop{eu}	paused	queue"}', '["shop{eu}\tpaused\tqueue", ["queue:info"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (50, '780', 1798869449319, 'shop{eu}', '{"shop{eu}	paused-long	queue"}', '["shop{eu}\tpaused-long\tqueue", ["queue:info"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (52, '782', 1798869449324, '', '{"	concurrency	slots"}', '["\tconcurrency\tslots", ["slots:"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (53, '784', 1798869449336, 'shop{eu}', '{"shop{eu}	paused-briefly	queue"}', '["shop{eu}\tpaused-briefly\tqueue", ["queue:info"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (58, '788', 1798869449354, '', '{"	paused	queue"}', '["\tpaused\tqueue", ["queue:info"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (59, '789', 1798869449359, 'shop{eu}', '{"shop{eu}	done	record"}', '["shop{eu}\tdone\trecord", ["record:344f723e-bc2d-452d-ac15-c5b0d7664c0c"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (62, '792', 1798869449370, 'shop{eu}', '{"shop{eu}	done	record"}', '["shop{eu}\tdone\trecord", ["record:34ec1fec-4c00-415a-9e50-251aee81ef37"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (63, '793', 1798869449372, '', '{"	paused-long	queue"}', '["\tpaused-long\tqueue", ["queue:info"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (65, '795', 1798869449375, 'shop{eu}', '{"shop{eu}	dead	record"}', '["shop{eu}\tdead\trecord", ["record:34a72ca1-914c-48f7-bb32-f61454f8afd8"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (68, '798', 1798869449384, '', '{"	paused-briefly	queue"}', '["\tpaused-briefly\tqueue", ["queue:info"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (69, '799', 1798869449385, 'shop{eu}', '{"shop{eu}	dead	record"}', '["shop{eu}\tdead\trecord", ["record:9013cf1b-c278-4941-84c5-c81ad7f5f2e5"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (73, '803', 1798869449401, 'shop{eu}', '{"shop{eu}	retried	record"}', '["shop{eu}\tretried\trecord", ["record:cd0f3f2a-f621-42d4-8e99-6c5eace5b8fb"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (74, '804', 1798869449408, '', '{"	done	record"}', '["\tdone\trecord", ["record:15512b26-6d21-4871-ad78-ccfb76cf5548"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (77, '807', 1798869449424, 'shop{eu}', '{"shop{eu}	running	record"}', '["shop{eu}\trunning\trecord", ["record:ec4b45f1-d478-4be3-8479-812493791b09"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (78, '808', 1798869449432, '', '{"	done	record"}', '["\tdone\trecord", ["record:b1d3c963-361d-44d8-be01-b1f2b9b63598"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (81, '811', 1798869449443, 'shop{eu}', '{"shop{eu}	cancelling	record"}', '["shop{eu}\tcancelling\trecord", ["record:42543a4b-75ec-433f-9f7d-a8ba6f0b4627"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (82, '812', 1798869449445, '', '{"	dead	record"}', '["\tdead\trecord", ["record:48a5b7af-9786-4f90-8275-dbff6552d07a"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (85, '815', 1798869449450, 'shop{eu}', '{"shop{eu}	exports	record"}', '["shop{eu}\texports\trecord", ["record:183c9b82-c278-4dc1-baad-8da6062c5835"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (86, '816', 1798869449451, '', '{"	dead	record"}', '["\tdead\trecord", ["record:012eaca7-8e9b-49b2-ac24-8053c3c7d255"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (89, '819', 1798869449469, 'shop{eu}', '{"shop{eu}	exports	record"}', '["shop{eu}\texports\trecord", ["record:e17ae76a-7827-4a5f-8784-da82463aee07"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (90, '820', 1798869449470, '', '{"	retried	record"}', '["\tretried\trecord", ["record:1300ff60-4552-4ac3-a288-f73b56482003"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (92, '822', 1798869449481, 'shop{eu}', '{"shop{eu}	exports	record"}', '["shop{eu}\texports\trecord", ["record:7f7404aa-3d19-4757-bbea-c45a9273d0e0"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (95, '825', 1798869449491, 'shop{eu}', '{"shop{eu}	exports	record"}', '["shop{eu}\texports\trecord", ["record:90806fa4-a866-4ab6-91f0-7c4a973f4941"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (96, '826', 1798869449492, '', '{"	running	record"}', '["\trunning\trecord", ["record:e32ad480-8f1d-4dae-b06b-fb0fe8327ae4"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (99, '829', 1798869449514, '', '{"	cancelling	record"}', '["\tcancelling\trecord", ["record:a144fee6-697e-435c-a7cf-3c8bc949c132"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (100, '830', 1798869449525, 'shop{eu}', '{"shop{eu}	exports	record"}', '["shop{eu}\texports\trecord", ["record:5ce5d991-30d7-4967-b3e8-9195710b0dcd"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (103, '833', 1798869449540, 'shop{eu}', '{"shop{eu}	exports	record"}', '["shop{eu}\texports\trecord", ["record:89fae0d6-87a3-4ec2-8749-371439045007"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (104, '834', 1798869449545, '', '{"	exports	record"}', '["\texports\trecord", ["record:37744170-4f42-40bb-9fe2-3b666539faa1"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (107, '837', 1798869449563, 'shop{eu}', '{"shop{eu}	committed	record"}', '["shop{eu}\tcommitted\trecord", ["record:ef4d03a4-e5f9-401d-befa-e7d1f998cd7b"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (108, '838', 1798869449564, '', '{"	exports	record"}', '["\texports\trecord", ["record:5b6b67f3-d152-427b-9f5e-9b7af334b5ab"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (109, '839', 1798869449569, 'shop{eu}', '{"shop{eu}	exports	record"}', '["shop{eu}\texports\trecord", ["record:183c9b82-c278-4dc1-baad-8da6062c5835"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (111, '841', 1798869449575, '', '{"	exports	record"}', '["\texports\trecord", ["record:daee2762-03ad-4a33-8ffa-c8bea3c549f5"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (115, '845', 1798869449588, '', '{"	exports	record"}', '["\texports\trecord", ["record:dd7dae47-2ec7-4896-b9f7-8cb7d8c6c7a9"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (118, '848', 1798869449599, '', '{"	exports	record"}', '["\texports\trecord", ["record:7e2b5a5f-1fda-4ecf-84d7-52d961c63a82"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (121, '852', 1798869449628, '', '{"	exports	record"}', '["\texports\trecord", ["record:5c40969c-8e30-40be-8185-4b6037f57fce"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (123, '854', 1798869449651, '', '{"	committed	record"}', '["\tcommitted\trecord", ["record:4343c7ac-73bf-44e1-82e7-5d40d6c93ab9"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (125, '856', 1798869449660, '', '{"	exports	record"}', '["\texports\trecord", ["record:37744170-4f42-40bb-9fe2-3b666539faa1"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (128, '861', 1798869449669, '', '{"	exports	record"}', '["\texports\trecord", ["record:5b6b67f3-d152-427b-9f5e-9b7af334b5ab"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (131, '864', 1798869449677, '', '{"	exports	record"}', '["\texports\trecord", ["record:5c40969c-8e30-40be-8185-4b6037f57fce"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (145, '886', 1798869449733, '', '{"	dead	record"}', '["\tdead\trecord", ["record:48a5b7af-9786-4f90-8275-dbff6552d07a"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (166, '917', 1798869449831, '', '{"	running	record"}', '["\trunning\trecord", ["record:e32ad480-8f1d-4dae-b06b-fb0fe8327ae4"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (168, '919', 1798869449835, '', '{"	running	record"}', '["\trunning\trecord", ["record:e32ad480-8f1d-4dae-b06b-fb0fe8327ae4"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (182, '936', 1798869449951, '', '{"		schedule"}', '["\t\tschedule", ["schedule:all"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (184, '938', 1798869449973, '', '{"	missed	queue"}', '["\tmissed\tqueue", ["queue:info"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (186, '940', 1798869449977, '', '{"	missed	schedule"}', '["\tmissed\tschedule", ["schedule:all"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (193, '947', 1798869450014, '', '{"	missed	schedule"}', '["\tmissed\tschedule", ["schedule:once"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (194, '948', 1798869450023, '', '{"		schedule"}', '["\t\tschedule", ["schedule:skip"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (225, '981', 1798869450403, '', '{"	checkout	step"}', '["\tcheckout\tstep", ["step:59be4341-b898-4674-af03-25978a48d37b:0"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (227, '984', 1798869450408, '', '{"	checkout	step"}', '["\tcheckout\tstep", ["step:59be4341-b898-4674-af03-25978a48d37b:1"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (229, '986', 1798869450412, '', '{"	orders	record"}', '["\torders\trecord", ["record:3265d02c-f40b-46b3-ace7-ac00fe07169b"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (246, '1002', 1798869450468, '', '{"	polls	schedule"}', '["\tpolls\tschedule", ["schedule:poll"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (255, '1009', 1798869450505, '', '{"	orders	wait"}', '["\torders\twait", ["wait:3265d02c-f40b-46b3-ace7-ac00fe07169b"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (257, '1011', 1798869450511, '', '{"	orders	record"}', '["\torders\trecord", ["record:3265d02c-f40b-46b3-ace7-ac00fe07169b"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (260, '1015', 1798869450550, '', '{"	labels	record"}', '["\tlabels\trecord", ["record:c3ecc334-989d-56d6-ae00-3e3c00000000"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (264, '1022', 1798869450576, '', '{"	emails	record"}', '["\temails\trecord", ["record:c3ecc334-989d-56d6-ae00-3e3c00000001"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (265, '1024', 1798869450583, '', '{"	orders	gather"}', '["\torders\tgather", ["gather:c3ecc334-989d-56d6-ae00-3e3c13a3124f"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (273, '1034', 1798869450617, '', '{"	orders	wait"}', '["\torders\twait", ["wait:3265d02c-f40b-46b3-ace7-ac00fe07169b"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (274, '1035', 1798869450628, '', '{"	orders	record"}', '["\torders\trecord", ["record:3265d02c-f40b-46b3-ace7-ac00fe07169b"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (287, '1050', 1798869450690, '', '{"	orders	record"}', '["\torders\trecord", ["record:986f93ec-4862-4a6d-b49f-e421e9525e43"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (290, '1053', 1798869450696, '', '{"	orders	step"}', '["\torders\tstep", ["step:986f93ec-4862-4a6d-b49f-e421e9525e43:0"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (291, '1055', 1798869450714, '', '{"	orders	step"}', '["\torders\tstep", ["step:986f93ec-4862-4a6d-b49f-e421e9525e43:1"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (293, '1057', 1798869450721, '', '{"	orders	gather"}', '["\torders\tgather", ["gather:d21c5b6b-7ae9-57fa-8f73-f63e79f6eac1"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (295, '1059', 1798869450737, '', '{"	orders	children"}', '["\torders\tchildren", ["children:d21c5b6b-7ae9-57fa-8f73-f63e79f6eac1"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (298, '1062', 1798869450744, '', '{"	labels	record"}', '["\tlabels\trecord", ["record:d21c5b6b-7ae9-57fa-8f73-f63e00000000", "record:d21c5b6b-7ae9-57fa-8f73-f63e00000004"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (336, '1092', 1798869450899, '', '{"	emails	record"}', '["\temails\trecord", ["record:e2fab33e-80b3-545b-8e03-820000000001"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (339, '1093', 1798869450908, '', '{"	bundles	gather"}', '["\tbundles\tgather", ["gather:e2fab33e-80b3-545b-8e03-8200c695910d"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (362, '1123', 1798869451046, '', '{"	parcels	step"}', '["\tparcels\tstep", ["step:d21c5b6b-7ae9-57fa-8f73-f63e00000002:0"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (372, '1136', 1798869451076, '', '{"	reminders	record"}', '["\treminders\trecord", ["record:11ba00c4-7729-406b-8145-83d484ccb52d"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (374, '1139', 1798869451086, '', '{"	reminders	record"}', '["\treminders\trecord", ["record:b514af5b-04e5-455f-ad4e-9c6cd76544f0"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (377, '1144', 1798869451114, '', '{"	reminders	step"}', '["\treminders\tstep", ["step:c4cb56f8-942d-4173-82aa-dffff83d6a91:0"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (379, '1146', 1798869451121, '', '{"	reminders	step"}', '["\treminders\tstep", ["step:c4cb56f8-942d-4173-82aa-dffff83d6a91:1"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (384, '1151', 1798869451131, '', '{"	reminders	wait"}', '["\treminders\twait", ["wait:c4cb56f8-942d-4173-82aa-dffff83d6a91"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (112, '842', 1798869449577, 'shop{eu}', '{"shop{eu}	exports	record"}', '["shop{eu}\texports\trecord", ["record:e17ae76a-7827-4a5f-8784-da82463aee07"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (114, '844', 1798869449584, 'shop{eu}', '{"shop{eu}	exports	record"}', '["shop{eu}\texports\trecord", ["record:89fae0d6-87a3-4ec2-8749-371439045007"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (126, '857', 1798869449663, 'shop{eu}', '{"shop{eu}	done	record"}', '["shop{eu}\tdone\trecord", ["record:344f723e-bc2d-452d-ac15-c5b0d7664c0c"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (127, '859', 1798869449667, 'shop{eu}', '{"shop{eu}	done	record"}', '["shop{eu}\tdone\trecord", ["record:34ec1fec-4c00-415a-9e50-251aee81ef37"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (129, '862', 1798869449672, 'shop{eu}', '{"shop{eu}	done	record"}', '["shop{eu}\tdone\trecord", ["record:34ec1fec-4c00-415a-9e50-251aee81ef37"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (147, '890', 1798869449746, 'shop{eu}', '{"shop{eu}	retried	record"}', '["shop{eu}\tretried\trecord", ["record:cd0f3f2a-f621-42d4-8e99-6c5eace5b8fb"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (181, '935', 1798869449943, 'shop{eu}', '{"shop{eu}		schedule"}', '["shop{eu}\t\tschedule", ["schedule:all"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (183, '937', 1798869449970, 'shop{eu}', '{"shop{eu}	missed	queue"}', '["shop{eu}\tmissed\tqueue", ["queue:info"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (185, '939', 1798869449974, 'shop{eu}', '{"shop{eu}	missed	schedule"}', '["shop{eu}\tmissed\tschedule", ["schedule:all"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (189, '943', 1798869449999, 'shop{eu}', '{"shop{eu}	missed	queue"}', '["shop{eu}\tmissed\tqueue", ["queue:info"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (196, '950', 1798869450027, 'shop{eu}', '{"shop{eu}	missed	schedule"}', '["shop{eu}\tmissed\tschedule", ["schedule:skip"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (198, '952', 1798869450037, 'shop{eu}', '{"shop{eu}		schedule"}', '["shop{eu}\t\tschedule", ["schedule:poll"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (200, '954', 1798869450046, 'shop{eu}', '{"shop{eu}	polls	queue"}', '["shop{eu}\tpolls\tqueue", ["queue:info"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (202, '956', 1798869450052, 'shop{eu}', '{"shop{eu}	polls	schedule"}', '["shop{eu}\tpolls\tschedule", ["schedule:poll"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (205, '959', 1798869450256, 'shop{eu}', '{"shop{eu}	polls	schedule"}', '["shop{eu}\tpolls\tschedule", ["schedule:poll"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (211, '964', 1798869450333, 'shop{eu}', '{"shop{eu}	checkout	queue"}', '["shop{eu}\tcheckout\tqueue", ["queue:info"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (232, '990', 1798869450427, 'shop{eu}', '{"shop{eu}	orders	step"}', '["shop{eu}\torders\tstep", ["step:d32e91ff-5e11-46a6-846c-dcb867611180:0"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (233, '991', 1798869450433, 'shop{eu}', '{"shop{eu}	orders	step"}', '["shop{eu}\torders\tstep", ["step:d32e91ff-5e11-46a6-846c-dcb867611180:1"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (235, '993', 1798869450436, 'shop{eu}', '{"shop{eu}	orders	gather"}', '["shop{eu}\torders\tgather", ["gather:635de907-e380-5cda-bfcc-046d7cfaa123"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (237, '995', 1798869450445, 'shop{eu}', '{"shop{eu}	orders	children"}', '["shop{eu}\torders\tchildren", ["children:635de907-e380-5cda-bfcc-046d7cfaa123"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (240, '998', 1798869450455, 'shop{eu}', '{"shop{eu}	labels	record"}', '["shop{eu}\tlabels\trecord", ["record:635de907-e380-5cda-bfcc-046d00000000"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (253, '1007', 1798869450497, 'shop{eu}', '{"shop{eu}	orders	wait"}', '["shop{eu}\torders\twait", ["wait:d32e91ff-5e11-46a6-846c-dcb867611180"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (254, '1008', 1798869450502, 'shop{eu}', '{"shop{eu}	orders	record"}', '["shop{eu}\torders\trecord", ["record:d32e91ff-5e11-46a6-846c-dcb867611180"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (263, '1021', 1798869450574, 'shop{eu}', '{"shop{eu}	labels	record"}', '["shop{eu}\tlabels\trecord", ["record:635de907-e380-5cda-bfcc-046d00000000"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (268, '1028', 1798869450596, 'shop{eu}', '{"shop{eu}	emails	record"}', '["shop{eu}\temails\trecord", ["record:635de907-e380-5cda-bfcc-046d00000001"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (270, '1030', 1798869450603, 'shop{eu}', '{"shop{eu}	orders	gather"}', '["shop{eu}\torders\tgather", ["gather:635de907-e380-5cda-bfcc-046d7cfaa123"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (278, '1040', 1798869450654, 'shop{eu}', '{"shop{eu}	polls	schedule"}', '["shop{eu}\tpolls\tschedule", ["schedule:poll"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (313, '1070', 1798869450774, 'shop{eu}', '{"shop{eu}	parcels	record"}', '["shop{eu}\tparcels\trecord", ["record:4d0df2d7-3173-59b8-8a2e-f24400000002"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (344, '1098', 1798869450934, 'shop{eu}', '{"shop{eu}	emails	record"}', '["shop{eu}\temails\trecord", ["record:defbc230-4ed9-5cc7-abff-c1e600000001"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (367, '1130', 1798869451059, 'shop{eu}', '{"shop{eu}	polls	schedule"}', '["shop{eu}\tpolls\tschedule", ["schedule:poll"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (371, '1134', 1798869451073, 'shop{eu}', '{"shop{eu}	orders	gather"}', '["shop{eu}\torders\tgather", ["gather:4d0df2d7-3173-59b8-8a2e-f244940362f4"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (380, '1147', 1798869451122, 'shop{eu}', '{"shop{eu}	parcels	step"}', '["shop{eu}\tparcels\tstep", ["step:4d0df2d7-3173-59b8-8a2e-f24400000002:0"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (383, '1150', 1798869451131, 'shop{eu}', '{"shop{eu}	reminders	record"}', '["shop{eu}\treminders\trecord", ["record:c246454b-f53d-4fbe-a6a0-9f9031774b0b"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (388, '1156', 1798869451140, 'shop{eu}', '{"shop{eu}	reminders	record"}', '["shop{eu}\treminders\trecord", ["record:14784993-1348-4540-8152-b8884e408935"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (401, '1172', 1798869451194, 'shop{eu}', '{"shop{eu}	reminders	record"}', '["shop{eu}\treminders\trecord", ["record:c246454b-f53d-4fbe-a6a0-9f9031774b0b"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (403, '1174', 1798869451197, 'shop{eu}', '{"shop{eu}	reminders	step"}', '["shop{eu}\treminders\tstep", ["step:c246454b-f53d-4fbe-a6a0-9f9031774b0b:0"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (405, '1176', 1798869451205, 'shop{eu}', '{"shop{eu}	reminders	step"}', '["shop{eu}\treminders\tstep", ["step:c246454b-f53d-4fbe-a6a0-9f9031774b0b:1"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (407, '1178', 1798869451210, 'shop{eu}', '{"shop{eu}	reminders	wait"}', '["shop{eu}\treminders\twait", ["wait:c246454b-f53d-4fbe-a6a0-9f9031774b0b"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (409, '1180', 1798869451228, 'shop{eu}', '{"shop{eu}	reminders	record"}', '["shop{eu}\treminders\trecord", ["record:c246454b-f53d-4fbe-a6a0-9f9031774b0b"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (410, '1183', 1798869451238, 'shop{eu}', '{"shop{eu}	reminders	record"}', '["shop{eu}\treminders\trecord", ["record:14784993-1348-4540-8152-b8884e408935"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (412, '1184', 1798869451241, 'shop{eu}', '{"shop{eu}	reminders	step"}', '["shop{eu}\treminders\tstep", ["step:14784993-1348-4540-8152-b8884e408935:0"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (413, '1185', 1798869451248, 'shop{eu}', '{"shop{eu}	reminders	step"}', '["shop{eu}\treminders\tstep", ["step:14784993-1348-4540-8152-b8884e408935:1"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (414, '1186', 1798869451253, 'shop{eu}', '{"shop{eu}	reminders	wait"}', '["shop{eu}\treminders\twait", ["wait:14784993-1348-4540-8152-b8884e408935"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (416, '1188', 1798869451256, 'shop{eu}', '{"shop{eu}	reminders	record"}', '["shop{eu}\treminders\trecord", ["record:14784993-1348-4540-8152-b8884e408935"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (120, '851', 1798869449614, 'shop{eu}', '{"shop{eu}	done	record"}', '["shop{eu}\tdone\trecord", ["record:344f723e-bc2d-452d-ac15-c5b0d7664c0c"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (124, '855', 1798869449651, 'shop{eu}', '{"shop{eu}	done	record"}', '["shop{eu}\tdone\trecord", ["record:344f723e-bc2d-452d-ac15-c5b0d7664c0c"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (130, '863', 1798869449675, 'shop{eu}', '{"shop{eu}	done	record"}', '["shop{eu}\tdone\trecord", ["record:34ec1fec-4c00-415a-9e50-251aee81ef37"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (139, '877', 1798869449709, 'shop{eu}', '{"shop{eu}	dead	record"}', '["shop{eu}\tdead\trecord", ["record:34a72ca1-914c-48f7-bb32-f61454f8afd8"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (141, '880', 1798869449716, 'shop{eu}', '{"shop{eu}	dead	record"}', '["shop{eu}\tdead\trecord", ["record:9013cf1b-c278-4941-84c5-c81ad7f5f2e5"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (143, '883', 1798869449721, 'shop{eu}', '{"shop{eu}	dead	record"}', '["shop{eu}\tdead\trecord", ["record:9013cf1b-c278-4941-84c5-c81ad7f5f2e5"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (165, '916', 1798869449831, 'shop{eu}', '{"shop{eu}	cancelling	record"}', '["shop{eu}\tcancelling\trecord", ["record:42543a4b-75ec-433f-9f7d-a8ba6f0b4627"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (167, '918', 1798869449834, 'shop{eu}', '{"shop{eu}	cancelling	record"}', '["shop{eu}\tcancelling\trecord", ["record:42543a4b-75ec-433f-9f7d-a8ba6f0b4627"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (187, '941', 1798869449988, 'shop{eu}', '{"shop{eu}		schedule"}', '["shop{eu}\t\tschedule", ["schedule:once"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (242, '999', 1798869450455, 'shop{eu}', '{"shop{eu}	emails	record"}', '["shop{eu}\temails\trecord", ["record:635de907-e380-5cda-bfcc-046d00000001"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (251, '1005', 1798869450477, 'shop{eu}', '{"shop{eu}	orders	gather"}', '["shop{eu}\torders\tgather", ["gather:635de907-e380-5cda-bfcc-046d7cfaa123"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (261, '1018', 1798869450566, 'shop{eu}', '{"shop{eu}	labels	record"}', '["shop{eu}\tlabels\trecord", ["record:635de907-e380-5cda-bfcc-046d00000000"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (275, '1037', 1798869450634, 'shop{eu}', '{"shop{eu}	orders	wait"}', '["shop{eu}\torders\twait", ["wait:d32e91ff-5e11-46a6-846c-dcb867611180"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (276, '1038', 1798869450646, 'shop{eu}', '{"shop{eu}	orders	record"}', '["shop{eu}\torders\trecord", ["record:d32e91ff-5e11-46a6-846c-dcb867611180"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (292, '1056', 1798869450716, 'shop{eu}', '{"shop{eu}	orders	record"}', '["shop{eu}\torders\trecord", ["record:27b8e23a-d99c-4d5d-9341-2d258cab76ba"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (294, '1058', 1798869450734, 'shop{eu}', '{"shop{eu}	orders	step"}', '["shop{eu}\torders\tstep", ["step:27b8e23a-d99c-4d5d-9341-2d258cab76ba:0"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (296, '1060', 1798869450742, 'shop{eu}', '{"shop{eu}	orders	step"}', '["shop{eu}\torders\tstep", ["step:27b8e23a-d99c-4d5d-9341-2d258cab76ba:1"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (306, '1065', 1798869450747, 'shop{eu}', '{"shop{eu}	orders	gather"}', '["shop{eu}\torders\tgather", ["gather:4d0df2d7-3173-59b8-8a2e-f244940362f4"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (308, '1067', 1798869450767, 'shop{eu}', '{"shop{eu}	orders	children"}', '["shop{eu}\torders\tchildren", ["children:4d0df2d7-3173-59b8-8a2e-f244940362f4"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (315, '1071', 1798869450775, 'shop{eu}', '{"shop{eu}	labels	record"}', '["shop{eu}\tlabels\trecord", ["record:4d0df2d7-3173-59b8-8a2e-f24400000000", "record:4d0df2d7-3173-59b8-8a2e-f24400000004"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (319, '1073', 1798869450789, 'shop{eu}', '{"shop{eu}	orders	gather"}', '["shop{eu}\torders\tgather", ["gather:4d0df2d7-3173-59b8-8a2e-f244940362f4"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (322, '1076', 1798869450816, 'shop{eu}', '{"shop{eu}	orders	wait"}', '["shop{eu}\torders\twait", ["wait:27b8e23a-d99c-4d5d-9341-2d258cab76ba"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (323, '1077', 1798869450828, 'shop{eu}', '{"shop{eu}	orders	record"}', '["shop{eu}\torders\trecord", ["record:27b8e23a-d99c-4d5d-9341-2d258cab76ba"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (363, '1124', 1798869451046, 'shop{eu}', '{"shop{eu}	labels	record"}', '["shop{eu}\tlabels\trecord", ["record:4d0df2d7-3173-59b8-8a2e-f24400000000"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (364, '1126', 1798869451049, 'shop{eu}', '{"shop{eu}	labels	record"}', '["shop{eu}\tlabels\trecord", ["record:4d0df2d7-3173-59b8-8a2e-f24400000004"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (370, '1133', 1798869451063, 'shop{eu}', '{"shop{eu}	labels	record"}', '["shop{eu}\tlabels\trecord", ["record:defbc230-4ed9-5cc7-abff-c1e600000000"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (375, '1142', 1798869451104, 'shop{eu}', '{"shop{eu}	parcels	record"}', '["shop{eu}\tparcels\trecord", ["record:4d0df2d7-3173-59b8-8a2e-f24400000002"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (378, '1145', 1798869451115, 'shop{eu}', '{"shop{eu}	parcels	queue"}', '["shop{eu}\tparcels\tqueue", ["queue:info"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (393, '1162', 1798869451172, 'shop{eu}', '{"shop{eu}	reminders	step"}', '["shop{eu}\treminders\tstep", ["step:fb65c813-6c18-49f6-99a1-2c2e4ddb32b4:0"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (395, '1165', 1798869451177, 'shop{eu}', '{"shop{eu}	reminders	step"}', '["shop{eu}\treminders\tstep", ["step:fb65c813-6c18-49f6-99a1-2c2e4ddb32b4:1"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (398, '1168', 1798869451184, 'shop{eu}', '{"shop{eu}	reminders	wait"}', '["shop{eu}\treminders\twait", ["wait:fb65c813-6c18-49f6-99a1-2c2e4ddb32b4"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (133, '868', 1798869449685, '', '{"	done	record"}', '["\tdone\trecord", ["record:15512b26-6d21-4871-ad78-ccfb76cf5548"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (134, '869', 1798869449689, '', '{"	done	record"}', '["\tdone\trecord", ["record:15512b26-6d21-4871-ad78-ccfb76cf5548"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (155, '899', 1798869449776, '', '{"	retried	record"}', '["\tretried\trecord", ["record:1300ff60-4552-4ac3-a288-f73b56482003"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (172, '927', 1798869449862, '', '{"	committed	record"}', '["\tcommitted\trecord", ["record:4343c7ac-73bf-44e1-82e7-5d40d6c93ab9"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (176, '930', 1798869449918, '', '{"		schedule"}', '["\t\tschedule", ["schedule:nightly"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (178, '932', 1798869449921, '', '{"	reports	queue"}', '["\treports\tqueue", ["queue:info"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (180, '934', 1798869449927, '', '{"	reports	schedule"}', '["\treports\tschedule", ["schedule:nightly"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (188, '942', 1798869449995, '', '{"		schedule"}', '["\t\tschedule", ["schedule:once"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (197, '951', 1798869450027, '', '{"	missed	queue"}', '["\tmissed\tqueue", ["queue:info"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (207, '960', 1798869450261, '', '{"	polls	schedule"}', '["\tpolls\tschedule", ["schedule:poll"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (215, '969', 1798869450354, '', '{"	checkout	step"}', '["\tcheckout\tstep", ["step:0a845317-0b02-4537-be65-e12788bc9133:0"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (217, '971', 1798869450361, '', '{"	checkout	wait"}', '["\tcheckout\twait", ["wait:0a845317-0b02-4537-be65-e12788bc9133"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (231, '989', 1798869450423, '', '{"	orders	record"}', '["\torders\trecord", ["record:3265d02c-f40b-46b3-ace7-ac00fe07169b"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (234, '992', 1798869450434, '', '{"	orders	queue"}', '["\torders\tqueue", ["queue:info"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (259, '1014', 1798869450544, '', '{"	labels	record"}', '["\tlabels\trecord", ["record:c3ecc334-989d-56d6-ae00-3e3c00000000"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (282, '1044', 1798869450669, '', '{"	polls	schedule"}', '["\tpolls\tschedule", ["schedule:poll"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (297, '1061', 1798869450744, '', '{"	emails	record"}', '["\temails\trecord", ["record:d21c5b6b-7ae9-57fa-8f73-f63e00000001"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (318, '1072', 1798869450780, '', '{"	orders	wait"}', '["\torders\twait", ["wait:986f93ec-4862-4a6d-b49f-e421e9525e43"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (320, '1074', 1798869450798, '', '{"	orders	record"}', '["\torders\trecord", ["record:986f93ec-4862-4a6d-b49f-e421e9525e43"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (325, '1080', 1798869450850, '', '{"	bundles	record"}', '["\tbundles\trecord", ["record:d21c5b6b-7ae9-57fa-8f73-f63e00000003"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (327, '1082', 1798869450859, '', '{"	bundles	queue"}', '["\tbundles\tqueue", ["queue:info"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (368, '1131', 1798869451062, '', '{"	polls	schedule"}', '["\tpolls\tschedule", ["schedule:poll"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (135, '871', 1798869449693, '', '{"	done	record"}', '["\tdone\trecord", ["record:15512b26-6d21-4871-ad78-ccfb76cf5548"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (136, '874', 1798869449700, '', '{"	done	record"}', '["\tdone\trecord", ["record:b1d3c963-361d-44d8-be01-b1f2b9b63598"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (138, '876', 1798869449705, '', '{"	done	record"}', '["\tdone\trecord", ["record:b1d3c963-361d-44d8-be01-b1f2b9b63598"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (140, '879', 1798869449712, '', '{"	done	record"}', '["\tdone\trecord", ["record:b1d3c963-361d-44d8-be01-b1f2b9b63598"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (146, '888', 1798869449740, '', '{"	dead	record"}', '["\tdead\trecord", ["record:48a5b7af-9786-4f90-8275-dbff6552d07a"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (148, '891', 1798869449749, '', '{"	dead	record"}', '["\tdead\trecord", ["record:012eaca7-8e9b-49b2-ac24-8053c3c7d255"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (150, '893', 1798869449753, '', '{"	dead	record"}', '["\tdead\trecord", ["record:012eaca7-8e9b-49b2-ac24-8053c3c7d255"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (157, '902', 1798869449787, '', '{"	retried	record"}', '["\tretried\trecord", ["record:1300ff60-4552-4ac3-a288-f73b56482003"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (170, '923', 1798869449847, '', '{"	cancelling	record"}', '["\tcancelling\trecord", ["record:a144fee6-697e-435c-a7cf-3c8bc949c132"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (171, '924', 1798869449853, '', '{"	cancelling	record"}', '["\tcancelling\trecord", ["record:a144fee6-697e-435c-a7cf-3c8bc949c132"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (191, '945', 1798869450004, '', '{"	missed	queue"}', '["\tmissed\tqueue", ["queue:info"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (199, '953', 1798869450038, '', '{"	missed	schedule"}', '["\tmissed\tschedule", ["schedule:skip"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (201, '955', 1798869450050, '', '{"		schedule"}', '["\t\tschedule", ["schedule:poll"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (203, '957', 1798869450057, '', '{"	polls	queue"}', '["\tpolls\tqueue", ["queue:info"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (204, '958', 1798869450060, '', '{"	polls	schedule"}', '["\tpolls\tschedule", ["schedule:poll"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (213, '967', 1798869450348, '', '{"	checkout	queue"}', '["\tcheckout\tqueue", ["queue:info"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (236, '994', 1798869450442, '', '{"	orders	step"}', '["\torders\tstep", ["step:3265d02c-f40b-46b3-ace7-ac00fe07169b:0"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (238, '996', 1798869450451, '', '{"	orders	step"}', '["\torders\tstep", ["step:3265d02c-f40b-46b3-ace7-ac00fe07169b:1"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (244, '1000', 1798869450459, '', '{"	orders	gather"}', '["\torders\tgather", ["gather:c3ecc334-989d-56d6-ae00-3e3c13a3124f"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (245, '1001', 1798869450466, '', '{"	orders	children"}', '["\torders\tchildren", ["children:c3ecc334-989d-56d6-ae00-3e3c13a3124f"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (247, '1003', 1798869450473, '', '{"	labels	record"}', '["\tlabels\trecord", ["record:c3ecc334-989d-56d6-ae00-3e3c00000000"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (262, '1020', 1798869450571, '', '{"	emails	record"}', '["\temails\trecord", ["record:c3ecc334-989d-56d6-ae00-3e3c00000001"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (277, '1039', 1798869450647, '', '{"	orders	record"}', '["\torders\trecord", ["record:3265d02c-f40b-46b3-ace7-ac00fe07169b"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (279, '1041', 1798869450658, '', '{"	orders	wait"}', '["\torders\twait", ["wait:3265d02c-f40b-46b3-ace7-ac00fe07169b"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (285, '1047', 1798869450675, '', '{"	orders	record"}', '["\torders\trecord", ["record:986f93ec-4862-4a6d-b49f-e421e9525e43"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (302, '1063', 1798869450746, '', '{"	parcels	record"}', '["\tparcels\trecord", ["record:d21c5b6b-7ae9-57fa-8f73-f63e00000002"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (328, '1084', 1798869450868, '', '{"	bundles	step"}', '["\tbundles\tstep", ["step:d21c5b6b-7ae9-57fa-8f73-f63e00000003:0"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (331, '1087', 1798869450879, '', '{"	bundles	gather"}', '["\tbundles\tgather", ["gather:e2fab33e-80b3-545b-8e03-8200c695910d"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (333, '1089', 1798869450888, '', '{"	bundles	children"}', '["\tbundles\tchildren", ["children:e2fab33e-80b3-545b-8e03-8200c695910d"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (335, '1091', 1798869450899, '', '{"	labels	record"}', '["\tlabels\trecord", ["record:e2fab33e-80b3-545b-8e03-820000000000"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (350, '1103', 1798869450965, '', '{"	labels	record"}', '["\tlabels\trecord", ["record:d21c5b6b-7ae9-57fa-8f73-f63e00000000"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (357, '1113', 1798869450997, '', '{"	labels	record"}', '["\tlabels\trecord", ["record:e2fab33e-80b3-545b-8e03-820000000000"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (359, '1118', 1798869451025, '', '{"	parcels	record"}', '["\tparcels\trecord", ["record:d21c5b6b-7ae9-57fa-8f73-f63e00000002"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (361, '1121', 1798869451035, '', '{"	parcels	queue"}', '["\tparcels\tqueue", ["queue:info"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (137, '875', 1798869449702, 'shop{eu}', '{"shop{eu}	dead	record"}', '["shop{eu}\tdead\trecord", ["record:34a72ca1-914c-48f7-bb32-f61454f8afd8"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (151, '894', 1798869449753, 'shop{eu}', '{"shop{eu}	retried	record"}', '["shop{eu}\tretried\trecord", ["record:cd0f3f2a-f621-42d4-8e99-6c5eace5b8fb"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (162, '910', 1798869449811, 'shop{eu}', '{"shop{eu}	running	record"}', '["shop{eu}\trunning\trecord", ["record:ec4b45f1-d478-4be3-8479-812493791b09"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (164, '912', 1798869449818, 'shop{eu}', '{"shop{eu}	running	record"}', '["shop{eu}\trunning\trecord", ["record:ec4b45f1-d478-4be3-8479-812493791b09"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (169, '922', 1798869449845, 'shop{eu}', '{"shop{eu}	committed	record"}', '["shop{eu}\tcommitted\trecord", ["record:ef4d03a4-e5f9-401d-befa-e7d1f998cd7b"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (173, '926', NULL, 'shop{eu}', '{"shop{eu}	committed	committed"}', '["shop{eu}\tcommitted\tcommitted", ["committed:ef4d03a4-e5f9-401d-befa-e7d1f998cd7b"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (174, '928', NULL, '', '{"	committed	committed"}', '["\tcommitted\tcommitted", ["committed:4343c7ac-73bf-44e1-82e7-5d40d6c93ab9"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (175, '929', 1798869449912, 'shop{eu}', '{"shop{eu}		schedule"}', '["shop{eu}\t\tschedule", ["schedule:nightly"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (177, '931', 1798869449918, 'shop{eu}', '{"shop{eu}	reports	queue"}', '["shop{eu}\treports\tqueue", ["queue:info"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (179, '933', 1798869449923, 'shop{eu}', '{"shop{eu}	reports	schedule"}', '["shop{eu}\treports\tschedule", ["schedule:nightly"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (190, '944', 1798869450003, 'shop{eu}', '{"shop{eu}	missed	schedule"}', '["shop{eu}\tmissed\tschedule", ["schedule:once"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (192, '946', 1798869450010, 'shop{eu}', '{"shop{eu}		schedule"}', '["shop{eu}\t\tschedule", ["schedule:skip"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (195, '949', 1798869450025, 'shop{eu}', '{"shop{eu}	missed	queue"}', '["shop{eu}\tmissed\tqueue", ["queue:info"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (212, '966', 1798869450342, 'shop{eu}', '{"shop{eu}	checkout	step"}', '["shop{eu}\tcheckout\tstep", ["step:02643d81-d182-479e-8daa-79bfc5a54cc2:0"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (214, '968', 1798869450351, 'shop{eu}', '{"shop{eu}	checkout	wait"}', '["shop{eu}\tcheckout\twait", ["wait:02643d81-d182-479e-8daa-79bfc5a54cc2"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (221, '976', 1798869450389, 'shop{eu}', '{"shop{eu}	checkout	step"}', '["shop{eu}\tcheckout\tstep", ["step:6770b1e7-8658-4616-bbd5-0265707fe528:0"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (222, '977', 1798869450391, 'shop{eu}', '{"shop{eu}	checkout	step"}', '["shop{eu}\tcheckout\tstep", ["step:6770b1e7-8658-4616-bbd5-0265707fe528:1"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (224, '980', 1798869450396, 'shop{eu}', '{"shop{eu}	orders	record"}', '["shop{eu}\torders\trecord", ["record:d32e91ff-5e11-46a6-846c-dcb867611180"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (226, '983', 1798869450406, 'shop{eu}', '{"shop{eu}	orders	record"}', '["shop{eu}\torders\trecord", ["record:d32e91ff-5e11-46a6-846c-dcb867611180"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (230, '987', 1798869450421, 'shop{eu}', '{"shop{eu}	orders	queue"}', '["shop{eu}\torders\tqueue", ["queue:info"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (239, '997', 1798869450452, 'shop{eu}', '{"shop{eu}	polls	schedule"}', '["shop{eu}\tpolls\tschedule", ["schedule:poll"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (266, '1026', 1798869450592, 'shop{eu}', '{"shop{eu}	emails	record"}', '["shop{eu}\temails\trecord", ["record:635de907-e380-5cda-bfcc-046d00000001"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (281, '1043', 1798869450667, 'shop{eu}', '{"shop{eu}	orders	record"}', '["shop{eu}\torders\trecord", ["record:d32e91ff-5e11-46a6-846c-dcb867611180"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (284, '1046', 1798869450673, 'shop{eu}', '{"shop{eu}	orders	wait"}', '["shop{eu}\torders\twait", ["wait:d32e91ff-5e11-46a6-846c-dcb867611180"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (289, '1052', 1798869450694, 'shop{eu}', '{"shop{eu}	orders	record"}', '["shop{eu}\torders\trecord", ["record:27b8e23a-d99c-4d5d-9341-2d258cab76ba"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (309, '1068', 1798869450774, 'shop{eu}', '{"shop{eu}	emails	record"}', '["shop{eu}\temails\trecord", ["record:4d0df2d7-3173-59b8-8a2e-f24400000001"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (310, '1069', 1798869450774, 'shop{eu}', '{"shop{eu}	bundles	record"}', '["shop{eu}\tbundles\trecord", ["record:4d0df2d7-3173-59b8-8a2e-f24400000003"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (326, '1081', 1798869450857, 'shop{eu}', '{"shop{eu}	polls	schedule"}', '["shop{eu}\tpolls\tschedule", ["schedule:poll"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (329, '1085', 1798869450870, 'shop{eu}', '{"shop{eu}	bundles	record"}', '["shop{eu}\tbundles\trecord", ["record:4d0df2d7-3173-59b8-8a2e-f24400000003"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (332, '1088', 1798869450883, 'shop{eu}', '{"shop{eu}	bundles	queue"}', '["shop{eu}\tbundles\tqueue", ["queue:info"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (334, '1090', 1798869450889, 'shop{eu}', '{"shop{eu}	bundles	step"}', '["shop{eu}\tbundles\tstep", ["step:4d0df2d7-3173-59b8-8a2e-f24400000003:0"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (340, '1094', 1798869450911, 'shop{eu}', '{"shop{eu}	bundles	gather"}', '["shop{eu}\tbundles\tgather", ["gather:defbc230-4ed9-5cc7-abff-c1e6d1418945"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (342, '1096', 1798869450924, 'shop{eu}', '{"shop{eu}	bundles	children"}', '["shop{eu}\tbundles\tchildren", ["children:defbc230-4ed9-5cc7-abff-c1e6d1418945"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (345, '1099', 1798869450934, 'shop{eu}', '{"shop{eu}	labels	record"}', '["shop{eu}\tlabels\trecord", ["record:defbc230-4ed9-5cc7-abff-c1e600000000"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (349, '1101', 1798869450946, 'shop{eu}', '{"shop{eu}	bundles	gather"}', '["shop{eu}\tbundles\tgather", ["gather:defbc230-4ed9-5cc7-abff-c1e6d1418945"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (351, '1104', 1798869450967, 'shop{eu}', '{"shop{eu}	bundles	wait"}', '["shop{eu}\tbundles\twait", ["wait:4d0df2d7-3173-59b8-8a2e-f24400000003"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (353, '1108', 1798869450971, 'shop{eu}', '{"shop{eu}	bundles	record"}', '["shop{eu}\tbundles\trecord", ["record:4d0df2d7-3173-59b8-8a2e-f24400000003"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (360, '1120', 1798869451034, 'shop{eu}', '{"shop{eu}	labels	record"}', '["shop{eu}\tlabels\trecord", ["record:4d0df2d7-3173-59b8-8a2e-f24400000000"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (366, '1129', 1798869451058, 'shop{eu}', '{"shop{eu}	labels	record"}', '["shop{eu}\tlabels\trecord", ["record:defbc230-4ed9-5cc7-abff-c1e600000000", "record:4d0df2d7-3173-59b8-8a2e-f24400000004"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (391, '1160', 1798869451164, 'shop{eu}', '{"shop{eu}	reminders	queue"}', '["shop{eu}\treminders\tqueue", ["queue:info"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (415, '1187', 1798869451254, 'shop{eu}', '{"shop{eu}	polls	schedule"}', '["shop{eu}\tpolls\tschedule", ["schedule:poll"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (249, '1004', 1798869450474, '', '{"	emails	record"}', '["\temails\trecord", ["record:c3ecc334-989d-56d6-ae00-3e3c00000001"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (252, '1006', 1798869450489, '', '{"	orders	gather"}', '["\torders\tgather", ["gather:c3ecc334-989d-56d6-ae00-3e3c13a3124f"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (304, '1064', 1798869450746, '', '{"	bundles	record"}', '["\tbundles\trecord", ["record:d21c5b6b-7ae9-57fa-8f73-f63e00000003"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (307, '1066', 1798869450765, '', '{"	orders	gather"}', '["\torders\tgather", ["gather:d21c5b6b-7ae9-57fa-8f73-f63e79f6eac1"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (330, '1086', 1798869450877, '', '{"	polls	schedule"}', '["\tpolls\tschedule", ["schedule:poll"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (341, '1095', 1798869450920, '', '{"	bundles	wait"}', '["\tbundles\twait", ["wait:d21c5b6b-7ae9-57fa-8f73-f63e00000003"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (343, '1097', 1798869450926, '', '{"	bundles	record"}', '["\tbundles\trecord", ["record:d21c5b6b-7ae9-57fa-8f73-f63e00000003"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (352, '1106', 1798869450969, '', '{"	labels	record"}', '["\tlabels\trecord", ["record:d21c5b6b-7ae9-57fa-8f73-f63e00000000"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (354, '1109', 1798869450977, '', '{"	labels	record"}', '["\tlabels\trecord", ["record:d21c5b6b-7ae9-57fa-8f73-f63e00000004"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (356, '1112', 1798869450986, '', '{"	labels	record"}', '["\tlabels\trecord", ["record:e2fab33e-80b3-545b-8e03-820000000000", "record:d21c5b6b-7ae9-57fa-8f73-f63e00000004"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (358, '1115', 1798869451005, '', '{"	orders	gather"}', '["\torders\tgather", ["gather:d21c5b6b-7ae9-57fa-8f73-f63e79f6eac1"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (376, '1143', 1798869451106, '', '{"	reminders	queue"}', '["\treminders\tqueue", ["queue:info"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (387, '1155', 1798869451139, '', '{"	reminders	record"}', '["\treminders\trecord", ["record:11ba00c4-7729-406b-8145-83d484ccb52d"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (389, '1157', 1798869451148, '', '{"	reminders	step"}', '["\treminders\tstep", ["step:11ba00c4-7729-406b-8145-83d484ccb52d:0"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (390, '1159', 1798869451161, '', '{"	reminders	step"}', '["\treminders\tstep", ["step:11ba00c4-7729-406b-8145-83d484ccb52d:1"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (392, '1161', 1798869451167, '', '{"	reminders	wait"}', '["\treminders\twait", ["wait:11ba00c4-7729-406b-8145-83d484ccb52d"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (394, '1164', 1798869451174, '', '{"	reminders	record"}', '["\treminders\trecord", ["record:11ba00c4-7729-406b-8145-83d484ccb52d"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (397, '1167', 1798869451182, '', '{"	reminders	record"}', '["\treminders\trecord", ["record:b514af5b-04e5-455f-ad4e-9c6cd76544f0"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (400, '1171', 1798869451191, '', '{"	reminders	step"}', '["\treminders\tstep", ["step:b514af5b-04e5-455f-ad4e-9c6cd76544f0:0"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (402, '1173', 1798869451196, '', '{"	reminders	step"}', '["\treminders\tstep", ["step:b514af5b-04e5-455f-ad4e-9c6cd76544f0:1"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (404, '1175', 1798869451202, '', '{"	reminders	wait"}', '["\treminders\twait", ["wait:b514af5b-04e5-455f-ad4e-9c6cd76544f0"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (406, '1177', 1798869451206, '', '{"	reminders	record"}', '["\treminders\trecord", ["record:b514af5b-04e5-455f-ad4e-9c6cd76544f0"]]');
INSERT INTO notices.events (seq, xid, expires, namespace, topics, content) VALUES (417, '1189', 1798869451262, '', '{"	polls	schedule"}', '["\tpolls\tschedule", ["schedule:poll"]]');

INSERT INTO notices.leases (queue, last_seq, id, holder, taken_at, expires, seqs, turns) VALUES ('shop{eu}	concurrency', 38, '6cf74f78-6b36-41a0-81e3-827f4e25a80c.1', '6cf74f78-6b36-41a0-81e3-827f4e25a80c', 1798869389288, 1798869419288, '{38}', '{0}');
INSERT INTO notices.leases (queue, last_seq, id, holder, taken_at, expires, seqs, turns) VALUES ('	concurrency', 48, 'bfca8248-1b6d-4c37-a92f-899b4fd99b8c.1', 'bfca8248-1b6d-4c37-a92f-899b4fd99b8c', 1798869389332, 1798869419332, '{48}', '{0}');
INSERT INTO notices.leases (queue, last_seq, id, holder, taken_at, expires, seqs, turns) VALUES ('shop{eu}	leased', 159, '585d602f-7f2d-4979-bf9d-e139079c40c5.1', '585d602f-7f2d-4979-bf9d-e139079c40c5', 1798869389799, 3375669389799, '{159}', '{0}');
INSERT INTO notices.leases (queue, last_seq, id, holder, taken_at, expires, seqs, turns) VALUES ('shop{eu}	running', 75, 'd7178489-9fb0-44c7-b9d6-95563439cfb0.1', 'd7178489-9fb0-44c7-b9d6-95563439cfb0', 1798869389809, 1798869419809, '{75}', '{0}');
INSERT INTO notices.leases (queue, last_seq, id, holder, taken_at, expires, seqs, turns) VALUES ('	leased', 163, '4964bfd6-5b94-4b7a-b7fc-377279bddb5e.1', '4964bfd6-5b94-4b7a-b7fc-377279bddb5e', 1798869389824, 3375669389824, '{163}', '{0}');
INSERT INTO notices.leases (queue, last_seq, id, holder, taken_at, expires, seqs, turns) VALUES ('shop{eu}	cancelling', 79, 'b9be2f80-3bf5-44a0-818c-52f738c54403.1', 'b9be2f80-3bf5-44a0-818c-52f738c54403', 1798869389828, 1798869419828, '{79}', '{0}');
INSERT INTO notices.leases (queue, last_seq, id, holder, taken_at, expires, seqs, turns) VALUES ('	running', 94, '8732537c-d9b0-4989-9ef8-249754ff9f90.1', '8732537c-d9b0-4989-9ef8-249754ff9f90', 1798869389829, 1798869419829, '{94}', '{0}');
INSERT INTO notices.leases (queue, last_seq, id, holder, taken_at, expires, seqs, turns) VALUES ('shop{eu}	committed', 105, '03eaba3f-c78f-47e0-b403-d2ad122faf7e.1', '03eaba3f-c78f-47e0-b403-d2ad122faf7e', 1798869389842, 1798869419842, '{105}', '{0}');
INSERT INTO notices.leases (queue, last_seq, id, holder, taken_at, expires, seqs, turns) VALUES ('	cancelling', 97, '7df60fd2-3661-4963-9ff0-25c8c68b9969.1', '7df60fd2-3661-4963-9ff0-25c8c68b9969', 1798869389843, 1798869419843, '{97}', '{0}');
INSERT INTO notices.leases (queue, last_seq, id, holder, taken_at, expires, seqs, turns) VALUES ('	committed', 122, 'ad2b192d-ce0f-431c-9a07-3eb016bc2695.1', 'ad2b192d-ce0f-431c-9a07-3eb016bc2695', 1798869389859, 1798869419859, '{122}', '{0}');
INSERT INTO notices.leases (queue, last_seq, id, holder, taken_at, expires, seqs, turns) VALUES ('shop{eu}	checkout', 219, '065ab41f-7a9b-4939-a8b5-3f13446edb25.1', '065ab41f-7a9b-4939-a8b5-3f13446edb25', 1798869390378, 1798869420378, '{219}', '{0}');
INSERT INTO notices.leases (queue, last_seq, id, holder, taken_at, expires, seqs, turns) VALUES ('	checkout', 220, '010d1ac4-d465-43ec-a7d3-b8311e688de9.1', '010d1ac4-d465-43ec-a7d3-b8311e688de9', 1798869390396, 1798869420396, '{220}', '{0}');
INSERT INTO notices.leases (queue, last_seq, id, holder, taken_at, expires, seqs, turns) VALUES ('	parcels', 303, 'a1601413-af17-407c-872c-2fe58bd0c3c7.1', 'a1601413-af17-407c-872c-2fe58bd0c3c7', 1798869391023, 1798869421023, '{303}', '{0}');
INSERT INTO notices.leases (queue, last_seq, id, holder, taken_at, expires, seqs, turns) VALUES ('shop{eu}	parcels', 314, '2f298202-151d-470b-a25e-cb64390b984d.1', '2f298202-151d-470b-a25e-cb64390b984d', 1798869391102, 1798869421102, '{314}', '{0}');

INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	rate', 0, 18, 0, 0, 0, false, NULL, 'e5bbc881-33f5-4b30-9831-72e333f36ba4', NULL, NULL, '{"at":1798869389204}
3');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	rate', 0, 19, 0, 0, 0, false, NULL, '4cf914a5-a9ed-4077-b573-025add91f278', NULL, NULL, '{"at":1798869389204}
4');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	rate', 0, 20, 0, 0, 0, false, NULL, '53da685a-a72a-432b-b7e1-bbbab7a1641b', NULL, NULL, '{"at":1798869389204}
5');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	rate', 0, 24, 0, 0, 0, false, NULL, '73481229-a7f7-4d85-9b68-2463ebe151dd', NULL, NULL, '{"at":1798869389227}
3');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	rate', 0, 25, 0, 0, 0, false, NULL, 'd76d2b82-3f6a-470d-832a-c922edcdf709', NULL, NULL, '{"at":1798869389227}
4');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	rate', 0, 26, 0, 0, 0, false, NULL, '585f9831-5935-4274-9b56-7d3cdffa149f', NULL, NULL, '{"at":1798869389227}
5');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	keyRate', -1, 34, 0, 0, 0, false, NULL, 'ae53e3d6-aece-4c7e-a28f-d434097e2cb7', 'a', NULL, '{"at":1798869389258}
"a2"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	keyRate', -1, 36, 0, 0, 0, false, NULL, 'cc216cc2-55fd-4363-b7c9-de3a6af6b0ec', 'b', NULL, '{"at":1798869389262}
"b1"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	concurrency', 0, 38, 0, 0, 0, false, NULL, 'e60539d6-f954-4ec2-8366-678e4cd45b9b', NULL, NULL, '{"at":1798869389264}
1');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	keyRate', -1, 41, 0, 0, 0, false, NULL, '1c2ef7c6-c2b1-413c-b82c-2c4d6c4339ec', 'a', NULL, '{"at":1798869389293}
"a2"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	concurrency', 0, 43, 0, 0, 0, false, NULL, '9a543447-bca4-4b19-92ec-01497d059503', NULL, NULL, '{"at":1798869389296}
2');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	concurrency', 0, 44, 0, 0, 0, false, NULL, 'dd1b7f26-2ddb-4b9a-9280-21f4a59899b3', NULL, NULL, '{"at":1798869389296}
3');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	keyRate', -1, 45, 0, 0, 0, false, NULL, '2789a6d2-9bce-4ab7-8a5e-6dd3017153e5', 'b', NULL, '{"at":1798869389300}
"b1"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	concurrency', 0, 48, 0, 0, 0, false, NULL, 'b1644291-b67f-4a40-963a-bec4f8998074', NULL, NULL, '{"at":1798869389308}
1');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	paused', 0, 49, 0, 0, 0, false, NULL, '67d181ba-e23a-49f2-9468-bfc5500cf4a5', NULL, NULL, '{"at":1798869389312}
"paused"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	paused-long', 0, 51, 0, 0, 0, false, NULL, 'c2c11586-b4e3-4287-acc1-26920f0f6cae', NULL, NULL, '{"at":1798869389321}
"paused-long"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	concurrency', 0, 54, 0, 0, 0, false, NULL, '0be56fbf-477f-43e5-ba78-6452b0ef7f5c', NULL, NULL, '{"at":1798869389339}
2');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	concurrency', 0, 55, 0, 0, 0, false, NULL, 'dc425334-49bc-40fa-b9c6-c3168c9dcda2', NULL, NULL, '{"at":1798869389339}
3');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	paused-briefly', 0, 56, 0, 0, 0, false, NULL, '6855ddb9-43fe-4045-8162-067228944d3e', NULL, NULL, '{"at":1798869389338}
"paused-briefly"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	paused', 0, 60, 0, 0, 0, false, NULL, 'b0a4b751-81e7-429c-b083-3c114c898856', NULL, NULL, '{"at":1798869389365}
"paused"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	paused-long', 0, 66, 0, 0, 0, false, NULL, '09c86bb9-d5c0-45d1-8294-84ddd368f83e', NULL, NULL, '{"at":1798869389375}
"paused-long"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	paused-briefly', 0, 70, 0, 0, 0, false, NULL, '39b21bd0-76f8-450b-b388-8b6ebb71a1cf', NULL, NULL, '{"at":1798869389385}
"paused-briefly"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	running', 0, 75, 0, 0, 0, false, NULL, 'ec4b45f1-d478-4be3-8479-812493791b09', NULL, NULL, '{"at":1798869389414,"headers":{"notices-extra":"{\"keepMs\":86400000}"}}
"running"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	cancelling', 0, 79, 0, 0, 0, false, NULL, '42543a4b-75ec-433f-9f7d-a8ba6f0b4627', NULL, NULL, '{"at":1798869389430,"headers":{"notices-extra":"{\"keepMs\":3153600000000}"}}
"cancelling"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	exports', 0, 83, 0, 0, 0, false, NULL, '183c9b82-c278-4dc1-baad-8da6062c5835', NULL, NULL, '{"at":1798869389446,"headers":{"notices-extra":"{\"keepMs\":3153600000000}"}}
"cancelled"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	exports', 0, 87, 0, 0, 0, false, NULL, 'e17ae76a-7827-4a5f-8784-da82463aee07', NULL, NULL, '{"at":1798869389453,"headers":{"notices-extra":"{\"keepMs\":86400000}"}}
"cancelled for a day"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	exports', 0, 91, 0, 0, 0, false, NULL, '7f7404aa-3d19-4757-bbea-c45a9273d0e0', NULL, NULL, '{"at":1798869389476,"headers":{"notices-extra":"{\"keepMs\":86400000}"}}
"waiting"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	exports', 1798869419486, 93, 0, 0, 0, false, 1798869419486, '90806fa4-a866-4ab6-91f0-7c4a973f4941', NULL, NULL, '{"at":1798869389485,"headers":{"notices-extra":"{\"keepMs\":86400000,\"delayMs\":30000}"}}
"due"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	running', 0, 94, 0, 0, 0, false, NULL, 'e32ad480-8f1d-4dae-b06b-fb0fe8327ae4', NULL, NULL, '{"at":1798869389480,"headers":{"notices-extra":"{\"keepMs\":86400000}"}}
"running"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	dead', -2, 142, 1, 0, 0, false, NULL, '34a72ca1-914c-48f7-bb32-f61454f8afd8', NULL, '{"attempt":1,"diedAt":1798869389708,"error":{"name":"TypeError","message":"card declined","code":402,"cause":{"name":"Error","message":"no funds"},"stack":"TypeError: card declined\n    at pay"}}', '{"at":1798869389373,"headers":{"notices-extra":"{\"keepMs\":3153600000000}"}}
"kept"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	dead', -2, 144, 1, 0, 0, false, NULL, '9013cf1b-c278-4941-84c5-c81ad7f5f2e5', NULL, '{"attempt":1,"diedAt":1798869389720,"error":{"name":"TypeError","message":"card declined","code":402,"cause":{"name":"Error","message":"no funds"},"stack":"TypeError: card declined\n    at pay"}}', '{"at":1798869389378,"headers":{"notices-extra":"{\"keepMs\":86400000}"}}
"for a day"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	dead', -2, 149, 1, 0, 0, false, NULL, '48a5b7af-9786-4f90-8275-dbff6552d07a', NULL, '{"attempt":1,"diedAt":1798869389738,"error":{"name":"TypeError","message":"card declined","code":402,"cause":{"name":"Error","message":"no funds"},"stack":"TypeError: card declined\n    at pay"}}', '{"at":1798869389439,"headers":{"notices-extra":"{\"keepMs\":3153600000000}"}}
"kept"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	dead', -2, 152, 1, 0, 0, false, NULL, '012eaca7-8e9b-49b2-ac24-8053c3c7d255', NULL, '{"attempt":1,"diedAt":1798869389752,"error":{"name":"TypeError","message":"card declined","code":402,"cause":{"name":"Error","message":"no funds"},"stack":"TypeError: card declined\n    at pay"}}', '{"at":1798869389447,"headers":{"notices-extra":"{\"keepMs\":86400000}"}}
"for a day"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	retried', 1798869419761, 153, 1, 1, 0, false, NULL, 'cd0f3f2a-f621-42d4-8e99-6c5eace5b8fb', NULL, NULL, '{"at":1798869389387,"headers":{"notices-extra":"{\"keepMs\":86400000}"}}
"retried"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	expired', 1798869404782, 156, 1, 1, 0, false, NULL, 'd6daf149-e217-460b-8ecb-4a2b56d9dd93', NULL, '{"name":"TypeError","message":"card declined","code":402}', '{"at":1798869389771,"expires":1798869419771}
"expired"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	retried', 1798869419790, 158, 1, 1, 0, false, NULL, '1300ff60-4552-4ac3-a288-f73b56482003', NULL, NULL, '{"at":1798869389462,"headers":{"notices-extra":"{\"keepMs\":86400000}"}}
"retried"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	leased', 0, 159, 0, 0, 0, false, NULL, 'e19376e6-a8a3-4eb6-824d-cc810d76b6c6', NULL, NULL, '{"at":1798869389791}
"leased"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	expired', 1798869404807, 161, 1, 1, 0, false, NULL, '517b60d1-d0ca-4f3c-8740-aeb6bc7b421b', NULL, '{"name":"TypeError","message":"card declined","code":402}', '{"at":1798869389798,"expires":1798869419798}
"expired"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	polls', 0, 208, 0, 0, 0, false, NULL, '89607708-4fc6-54af-bdc8-a8f79578d945', NULL, NULL, '{"at":1798869390260,"headers":{"notices-extra":"{\"scheduledAt\":1798869390259,\"schedule\":\"poll\"}"}}
"poll"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	checkout', 0, 220, 0, 0, 0, false, NULL, '59be4341-b898-4674-af03-25978a48d37b', NULL, NULL, '{"at":1798869390381}
"half done"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	cancelling', 0, 97, 0, 0, 0, false, NULL, 'a144fee6-697e-435c-a7cf-3c8bc949c132', NULL, NULL, '{"at":1798869389497,"headers":{"notices-extra":"{\"keepMs\":3153600000000}"}}
"cancelling"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	exports', 0, 102, 0, 0, 0, false, NULL, '37744170-4f42-40bb-9fe2-3b666539faa1', NULL, NULL, '{"at":1798869389531,"headers":{"notices-extra":"{\"keepMs\":3153600000000}"}}
"cancelled"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	exports', 0, 106, 0, 0, 0, false, NULL, '5b6b67f3-d152-427b-9f5e-9b7af334b5ab', NULL, NULL, '{"at":1798869389553,"headers":{"notices-extra":"{\"keepMs\":86400000}"}}
"cancelled for a day"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	exports', 0, 110, 0, 0, 0, false, NULL, 'daee2762-03ad-4a33-8ffa-c8bea3c549f5', NULL, NULL, '{"at":1798869389570,"headers":{"notices-extra":"{\"keepMs\":86400000}"}}
"waiting"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	exports', 1798869419581, 113, 0, 0, 0, false, 1798869419581, 'dd7dae47-2ec7-4896-b9f7-8cb7d8c6c7a9', NULL, NULL, '{"at":1798869389579,"headers":{"notices-extra":"{\"keepMs\":86400000,\"delayMs\":30000}"}}
"due"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	exports', 3375669389593, 117, 0, 0, 0, false, 3375669389593, '7e2b5a5f-1fda-4ecf-84d7-52d961c63a82', NULL, NULL, '{"at":1798869389592,"headers":{"notices-extra":"{\"keepMs\":86400000,\"delayMs\":1576800000000}"}}
"delayed"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	exports', 0, 132, 0, 0, 0, false, 4952469389609, '5c40969c-8e30-40be-8185-4b6037f57fce', NULL, NULL, '{"at":1798869389607,"headers":{"notices-extra":"{\"keepMs\":86400000,\"delayMs\":3153600000000}"}}
"rescheduled"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	leased', 0, 163, 0, 0, 0, false, NULL, 'c862db0f-9bc7-4878-8494-32848155800a', NULL, NULL, '{"at":1798869389815}
"leased"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	orders', -2, 280, 2, 0, 0, false, NULL, '3265d02c-f40b-46b3-ace7-ac00fe07169b', NULL, '{"attempt":1,"diedAt":1798869390645,"error":{"name":"NoticesError","message":"Child 1 of \"parts\" failed: card declined","code":"FAILED","cause":{"name":"TypeError","message":"card declined","code":402,"cause":{"name":"Error","message":"no funds"}},"stack":"NoticesError: Child 1 of \"parts\" failed: card declined"}}', '{"at":1798869390410,"headers":{"notices-extra":"{\"keepMs\":3153600000000}"}}
["labels","emails"]');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	emails', 0, 337, 0, 0, 0, false, NULL, 'e2fab33e-80b3-545b-8e03-820000000001', NULL, NULL, '{"at":1798869390898,"headers":{"notices-extra":"{\"keepMs\":0,\"parent\":{\"queue\":\"bundles\",\"id\":\"d21c5b6b-7ae9-57fa-8f73-f63e00000003\",\"gather\":\"e2fab33e-80b3-545b-8e03-8200c695910d\",\"index\":1}}"}}
11');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	reminders', 1798869421125, 385, 1, 0, 0, false, NULL, 'c4cb56f8-942d-4173-82aa-dffff83d6a91', NULL, NULL, '{"at":1798869391049}
30000');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	reminders', 3375669391177, 396, 1, 0, 0, false, NULL, '11ba00c4-7729-406b-8145-83d484ccb52d', NULL, NULL, '{"at":1798869391058,"headers":{"notices-extra":"{\"keepMs\":86400000}"}}
1576800000000');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	reminders', 1798869452713, 408, 1, 0, 0, false, NULL, 'b514af5b-04e5-455f-ad4e-9c6cd76544f0', NULL, NULL, '{"at":1798869391081,"headers":{"notices-extra":"{\"keepMs\":86400000}"}}
61500');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	exports', 3375669389503, 98, 0, 0, 0, false, 3375669389503, '5ce5d991-30d7-4967-b3e8-9195710b0dcd', NULL, NULL, '{"at":1798869389493,"headers":{"notices-extra":"{\"keepMs\":86400000,\"delayMs\":1576800000000}"}}
"delayed"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	exports', 0, 116, 0, 0, 0, false, 4952469389533, '89fae0d6-87a3-4ec2-8749-371439045007', NULL, NULL, '{"at":1798869389531,"headers":{"notices-extra":"{\"keepMs\":86400000,\"delayMs\":3153600000000}"}}
"rescheduled"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	polls', 0, 206, 0, 0, 0, false, NULL, '50979510-39ab-5b6a-9a85-e8f12784a74a', NULL, NULL, '{"at":1798869390254,"headers":{"notices-extra":"{\"scheduledAt\":1798869390250,\"schedule\":\"poll\"}"}}
"poll"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	checkout', -2, 216, 1, 0, 0, false, NULL, '02643d81-d182-479e-8daa-79bfc5a54cc2', NULL, '{"attempt":1,"diedAt":1798869390350,"error":{"name":"TypeError","message":"card declined","code":402,"cause":{"name":"Error","message":"no funds"},"stack":"TypeError: card declined\n    at pay"}}', '{"at":1798869390307}
"dead"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	checkout', 0, 219, 0, 0, 0, false, NULL, '6770b1e7-8658-4616-bbd5-0265707fe528', NULL, NULL, '{"at":1798869390373}
"half done"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	orders', -2, 286, 2, 0, 0, false, NULL, 'd32e91ff-5e11-46a6-846c-dcb867611180', NULL, '{"attempt":1,"diedAt":1798869390666,"error":{"name":"NoticesError","message":"Child 1 of \"parts\" failed: card declined","code":"FAILED","cause":{"name":"TypeError","message":"card declined","code":402,"cause":{"name":"Error","message":"no funds"}},"stack":"NoticesError: Child 1 of \"parts\" failed: card declined"}}', '{"at":1798869390393,"headers":{"notices-extra":"{\"keepMs\":3153600000000}"}}
["labels","emails"]');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	emails', 0, 311, 0, 0, 0, false, NULL, '4d0df2d7-3173-59b8-8a2e-f24400000001', NULL, NULL, '{"at":1798869390773,"headers":{"notices-extra":"{\"keepMs\":0,\"parent\":{\"queue\":\"orders\",\"id\":\"27b8e23a-d99c-4d5d-9341-2d258cab76ba\",\"gather\":\"4d0df2d7-3173-59b8-8a2e-f244940362f4\",\"index\":1}}"}}
1');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	parcels', 0, 314, 0, 0, 0, false, NULL, '4d0df2d7-3173-59b8-8a2e-f24400000002', NULL, NULL, '{"at":1798869390773,"headers":{"notices-extra":"{\"keepMs\":0,\"parent\":{\"queue\":\"orders\",\"id\":\"27b8e23a-d99c-4d5d-9341-2d258cab76ba\",\"gather\":\"4d0df2d7-3173-59b8-8a2e-f244940362f4\",\"index\":2}}"}}
2');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	orders', 1798869395836, 324, 1, 0, 0, false, NULL, '27b8e23a-d99c-4d5d-9341-2d258cab76ba', NULL, NULL, '{"at":1798869390690,"headers":{"notices-extra":"{\"keepMs\":86400000}"}}
["labels","emails","parcels","bundles","labels"]');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	emails', 0, 346, 0, 0, 0, false, NULL, 'defbc230-4ed9-5cc7-abff-c1e600000001', NULL, NULL, '{"at":1798869390933,"headers":{"notices-extra":"{\"keepMs\":0,\"parent\":{\"queue\":\"bundles\",\"id\":\"4d0df2d7-3173-59b8-8a2e-f24400000003\",\"gather\":\"defbc230-4ed9-5cc7-abff-c1e6d1418945\",\"index\":1}}"}}
11');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	reminders', 1798869421186, 399, 1, 0, 0, false, NULL, 'fb65c813-6c18-49f6-99a1-2c2e4ddb32b4', NULL, NULL, '{"at":1798869391123}
30000');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	reminders', 3375669391235, 411, 1, 0, 0, false, NULL, 'c246454b-f53d-4fbe-a6a0-9f9031774b0b', NULL, NULL, '{"at":1798869391128,"headers":{"notices-extra":"{\"keepMs\":86400000}"}}
1576800000000');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	reminders', 1798869452759, 418, 1, 0, 0, false, NULL, '14784993-1348-4540-8152-b8884e408935', NULL, NULL, '{"at":1798869391133,"headers":{"notices-extra":"{\"keepMs\":86400000}"}}
61500');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	checkout', -2, 218, 1, 0, 0, false, NULL, '0a845317-0b02-4537-be65-e12788bc9133', NULL, '{"attempt":1,"diedAt":1798869390360,"error":{"name":"TypeError","message":"card declined","code":402,"cause":{"name":"Error","message":"no funds"},"stack":"TypeError: card declined\n    at pay"}}', '{"at":1798869390321}
"dead"');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	emails', 0, 301, 0, 0, 0, false, NULL, 'd21c5b6b-7ae9-57fa-8f73-f63e00000001', NULL, NULL, '{"at":1798869390743,"headers":{"notices-extra":"{\"keepMs\":0,\"parent\":{\"queue\":\"orders\",\"id\":\"986f93ec-4862-4a6d-b49f-e421e9525e43\",\"gather\":\"d21c5b6b-7ae9-57fa-8f73-f63e79f6eac1\",\"index\":1}}"}}
1');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	emails', -2, 272, 1, 0, 0, false, NULL, '635de907-e380-5cda-bfcc-046d00000001', NULL, '{"attempt":1,"diedAt":1798869390594,"error":{"name":"TypeError","message":"card declined","code":402,"cause":{"name":"Error","message":"no funds"},"stack":"TypeError: card declined\n    at pay"}}', '{"at":1798869390454,"headers":{"notices-extra":"{\"keepMs\":0,\"parent\":{\"queue\":\"orders\",\"id\":\"d32e91ff-5e11-46a6-846c-dcb867611180\",\"gather\":\"635de907-e380-5cda-bfcc-046d7cfaa123\",\"index\":1}}"}}
1');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	parcels', 0, 303, 0, 0, 0, false, NULL, 'd21c5b6b-7ae9-57fa-8f73-f63e00000002', NULL, NULL, '{"at":1798869390743,"headers":{"notices-extra":"{\"keepMs\":0,\"parent\":{\"queue\":\"orders\",\"id\":\"986f93ec-4862-4a6d-b49f-e421e9525e43\",\"gather\":\"d21c5b6b-7ae9-57fa-8f73-f63e79f6eac1\",\"index\":2}}"}}
2');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	orders', 1798869395803, 321, 1, 0, 0, false, NULL, '986f93ec-4862-4a6d-b49f-e421e9525e43', NULL, NULL, '{"at":1798869390671,"headers":{"notices-extra":"{\"keepMs\":86400000}"}}
["labels","emails","parcels","bundles","labels"]');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	emails', -2, 269, 1, 0, 0, false, NULL, 'c3ecc334-989d-56d6-ae00-3e3c00000001', NULL, '{"attempt":1,"diedAt":1798869390575,"error":{"name":"TypeError","message":"card declined","code":402,"cause":{"name":"Error","message":"no funds"},"stack":"TypeError: card declined\n    at pay"}}', '{"at":1798869390472,"headers":{"notices-extra":"{\"keepMs\":0,\"parent\":{\"queue\":\"orders\",\"id\":\"3265d02c-f40b-46b3-ace7-ac00fe07169b\",\"gather\":\"c3ecc334-989d-56d6-ae00-3e3c13a3124f\",\"index\":1}}"}}
1');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('	bundles', 1798869395940, 348, 1, 0, 0, false, NULL, 'd21c5b6b-7ae9-57fa-8f73-f63e00000003', NULL, NULL, '{"at":1798869390743,"headers":{"notices-extra":"{\"keepMs\":0,\"parent\":{\"queue\":\"orders\",\"id\":\"986f93ec-4862-4a6d-b49f-e421e9525e43\",\"gather\":\"d21c5b6b-7ae9-57fa-8f73-f63e79f6eac1\",\"index\":3}}"}}
3');
INSERT INTO notices.messages (queue, due, seq, turn, failures, crashes, redriven, not_before, id, key, error, content) VALUES ('shop{eu}	bundles', 1798869395980, 355, 1, 0, 0, false, NULL, '4d0df2d7-3173-59b8-8a2e-f24400000003', NULL, NULL, '{"at":1798869390773,"headers":{"notices-extra":"{\"keepMs\":0,\"parent\":{\"queue\":\"orders\",\"id\":\"27b8e23a-d99c-4d5d-9341-2d258cab76ba\",\"gather\":\"4d0df2d7-3173-59b8-8a2e-f244940362f4\",\"index\":3}}"}}
3');

INSERT INTO notices.migrations (version, applied_at) VALUES (1, '2027-01-02 05:56:28.973084+00');

INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('shop{eu}	rate', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('	rate', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('shop{eu}	keyRate', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('	keyRate', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('shop{eu}	concurrency', 10, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('	concurrency', 10, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('shop{eu}	paused', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('shop{eu}	paused-long', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('shop{eu}	paused-briefly', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('shop{eu}	done', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('	paused', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('shop{eu}	dead', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('	paused-long', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('	paused-briefly', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('shop{eu}	retried', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('	done', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('shop{eu}	running', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('shop{eu}	cancelling', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('	dead', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('shop{eu}	exports', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('	retried', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('	running', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('	cancelling', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('	exports', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('shop{eu}	committed', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('	committed', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('shop{eu}	expired', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('shop{eu}	leased', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('	expired', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('	leased', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('shop{eu}	polls', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('	polls', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('shop{eu}	checkout', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('	checkout', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('shop{eu}	orders', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('	orders', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('shop{eu}	labels', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('shop{eu}	emails', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('	labels', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('	emails', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('	parcels', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('	bundles', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('shop{eu}	bundles', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('shop{eu}	parcels', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('	reminders', NULL, NULL, NULL, NULL, NULL);
INSERT INTO notices.queues (queue, max_length, ttl_ms, flushed_seq, owner, owner_until) VALUES ('shop{eu}	reminders', NULL, NULL, NULL, NULL, NULL);

INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509119, 'a9fcc4ff-5ab5-44ee-a6fc-84516779f14f', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509149, '2f06a010-0e67-46a6-b701-200254f10255', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509164, '6e8f5d8b-b0ff-49ac-96b4-f32e99b78d20', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509176, 'b3b1ff8c-0b59-41dc-a8e0-0cb130fe9e4c', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509183, 'cd01c9e0-3dc2-4a3a-aaaa-c0566cb7a745', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509197, '9c898407-09f2-4fda-8f8c-bb3ff54c312c', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509205, '74c7754b-2e03-4907-9b66-ed72afd269c9', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509210, 'cdea1a55-c6d3-4775-bc7c-85fe2ca3e23e', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509230, 'be0b6297-99e4-4610-b3f4-ae6cb4c977ca', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509235, 'eedb1c2d-1a20-49a4-b047-a32b5c129e30', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509238, '65dd87bc-99aa-4c6b-8484-3b8c84c4cba2', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509260, '3f12d383-c017-4641-8e31-fd256c9a0306', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509263, '13fa90be-0872-47cd-8624-077a6fe152c1', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509266, 'dde6fbdf-6966-472e-a23f-81aa0886e50d', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509255, '25a7e7e7-79ea-45b1-a25c-604d73bfc20d', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509295, '6e77d6a8-bf1b-4039-90f1-58ae4e0f75b9', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509298, 'cac26fd9-4a11-4759-b2d6-ee6171f2695b', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509302, '5675aefd-783c-44b1-81dd-d1491f9e98cc', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509310, 'c5465177-68a5-4bc8-9c7e-27479f39bbe5', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509313, '1e3bbdc9-c07a-4623-9240-a94e98ed3cb9', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509323, '94937c60-9db6-45dc-9886-999adb6be5b5', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509341, 'f988c1eb-d16d-416e-99cf-82e8991830ec', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509340, '20f66b7d-98dc-4aba-9c21-f0dd5edcdfc7', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509348, '9f1d31bc-370e-4de4-bfab-127b534720cc', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509367, 'a55cdaf1-ad6d-4b60-a360-b0597a37a41e', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509368, 'f1df56c7-7416-47c8-a9e9-94d8e2aa2540', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509374, '473dfd86-e9ff-4414-84cc-52247588b1f0', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509377, 'b7480e51-b6c5-4543-a7b4-f3ef0fadf314', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509379, '27698f7e-b243-49cd-8209-86f4715de7ee', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509388, '44c02cd6-314d-4190-b353-6d490b752735', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509389, 'd4cd31ad-baef-443f-bbd2-0da3a5f83536', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509396, 'c1437bb2-370f-431a-90e0-c0df7d4e818d', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509416, '31da7a74-7dc2-4c31-aaf1-ca0031984417', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509419, 'f1dc0710-5789-41c4-871e-a4cbf7fed8d8', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509432, 'd8f7e1e4-9d86-465d-964e-012fe27e7df2', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509442, '09953f91-65da-428d-8928-ec7f0f4cbbcf', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509447, 'f9ed578d-72da-433f-a221-7925b64b45dd', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509450, 'd8fcbc54-18cc-4c15-8fe3-cb5d3a73ac81', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509455, '57d6a106-e0f8-4dce-a2dd-c755f0a22cb9', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509464, '9b96a224-e8cc-4bd3-ab52-ddc62cf5cddf', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509478, 'f7fde7b1-d712-488d-8b34-d961419b0630', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509486, '4d41457b-0ec5-4df3-b719-52dc690f03e4', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509482, 'a301ac29-d5b2-4b92-971e-3adc6340f62d', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509499, '6757c0af-cc75-4d59-9143-76fad29ac202', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509494, '0f57d521-bd18-491e-a357-8b36d9fcdd91', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509533, '2c6184eb-98b5-4619-9f7b-0c832a64fdfe', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509533, '22b1d6e0-669f-413e-bc1a-77b572405623', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509550, 'b546ce75-7338-45c6-9283-7363d9209f23', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509555, '7e85c7c6-0a3e-4b0a-8c42-ad04fd49b658', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509572, 'aba48b9e-137c-415b-af9b-335d19ea8524', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509581, '8dfb3f58-a631-49ad-9f64-fa51dbda0aad', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509594, '493aada4-8874-443d-8f88-af2a2fcd246c', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509609, 'facb6877-8678-4fab-90fe-988da6b9b9b3', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509643, 'd0af7285-cfa1-41b9-abb6-00a05ba950b7', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509668, '7245c2c3-83d3-4590-8795-8fd032467e0e', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509679, '2dea51ea-ea2b-43b3-a0ba-9297b44e0875', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509701, '63874580-a2b1-4eaa-bc29-865b1dd9e975', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509714, 'a1e5b337-da11-448e-9646-306b8fd1aa98', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509720, '48ff6a2b-62a7-4b5d-a2ce-de78704bbd2f', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509728, '0472537f-3ec2-4777-906c-d13007135480', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509750, '5699373f-26bf-482b-b468-5d2bb7607ec7', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509760, '5107577b-f25c-4d93-9201-35f8b4659e5e', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509762, '02ba3e17-bc89-43be-b95e-c832e4f1a112', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509772, 'd7091e8b-15bf-492a-801f-d59f8c6dae31', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509783, '69fc132c-0106-4ee7-b479-83c69a167794', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509791, '37d4bfeb-baa2-4f91-aaee-fe31784594f1', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509793, '88900d7b-7648-4080-9286-702f00e48dab', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509800, 'd4029d77-89db-46fb-95e4-080edf798a1c', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509808, 'd49c73e3-6fe0-4ba1-8182-bd10d3451cf2', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869509817, 'f6de8858-24c1-4483-be85-08c1bf7d628e', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869510308, '785a65ad-52c4-4789-88a0-14cfdafadf8f', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869510324, 'f9219cc4-ecf0-4eec-9989-0629f953e5ac', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869510357, '4cb30b26-aa05-445a-b794-ce9e56d990df', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869510365, '4452c16d-f154-489b-9e85-fcd5042c6355', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869510374, 'b3854728-7c39-409c-834e-0588455a7527', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869510383, 'cbd1c629-94c5-4222-8a2e-20dc92abaf2a', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869510394, '3b0468ba-aa78-4004-a1cd-a2ba7c3591f7', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869510412, '10d9dbcf-3162-4337-b99e-f5be32ae4c3f', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869510507, '10e27df1-4a02-426e-a63e-00b8fecfb230', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869510524, '57a1a512-fadc-4b73-b2ae-6419fa4fb358', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869510557, '83b016dd-1c31-477f-8f67-e2144978b7ec', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869510580, '00413b7a-db6e-48de-b6c0-598802d3d317', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869510597, '494538f4-a464-4325-aa67-afefc7aec64a', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869510615, 'cdce092f-444d-472d-b7ca-f4d4cc3db721', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869510666, 'e7b7fd08-b222-407a-b1e6-7028c7b41b2f', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869510673, '285132c5-2df2-49df-ba01-4accc5da4f08', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869510682, '3e9ea1d5-435f-4151-a51e-075f54bb3ba4', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869510692, '8a2c958b-bddc-48a0-8f2a-165f5f161a77', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869510804, 'b7db135f-3919-4e18-9393-4e85b0de21c3', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869510836, 'e1d27ea0-60f8-4c19-b825-94a2f123f846', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869510941, 'ffba1136-5228-418b-a122-e5ca89b9fea4', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869510981, 'db4e379c-a73c-4333-92f9-8fd102ecaecd', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869510981, '4cfb78f3-cca1-4471-a726-84fc5e9da35a', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869511007, 'c9b0b8e3-b1e5-4143-be71-b84d7b171b00', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869511016, '70520eb4-26d5-4cc6-8eae-a801b53a7923', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869511051, 'db218f05-dfdd-43e7-a686-7732d5dffa7c', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869511052, '0967b039-749f-493f-b8a0-1b9d10aef2dd', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869511060, '77d57c94-dd62-4abe-b02e-6b6359f5778a', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869511077, 'e3a6debd-b855-4dbe-8c7b-031204b2671a', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869511082, '47844113-5a84-4537-b543-91eb1d49d685', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869511083, 'b230ab19-e8f8-4d66-b145-dd45219253ab', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869511124, '52ef6b54-dd09-4b1a-94ab-968b2e46f07e', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869511130, 'e5403b9b-b34e-4bd2-8e39-0559ef7233ea', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869511134, '4606f361-97ed-4d6b-a9f0-9c46edcb93ff', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869511134, '34a9bdc4-a7c6-4ab0-aeae-eff1d7435bf0', '[]');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869511183, '7525c145-58b7-4bc9-ac42-3e4b5f427d33', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869511191, '5de04683-a7a0-49f4-b580-5034a4e69cf1', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869511219, '0f102d56-ea46-4f1b-be4e-be0ea10f32c8', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869511239, '8134fbe0-e6f7-43de-a574-61e2415c75a5', '');
INSERT INTO notices.receipts (expires, id, reply) VALUES (1798869511266, 'be5b4490-4757-4a78-ac7b-df75d5edf9c3', '');

INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	rate', 'queue:info', NULL, '1|{"origin":"2da8a534-a69c-46c8-92a4-b7306ecc42a4","limits":{"rate":{"max":3,"perMs":1576800000000}},"revision":1}', 'vuznnxq95n-1', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	rate', 'queue:info', NULL, '1|{"origin":"e5aaaab8-832b-4b4c-a37d-d10d2592f9f1","limits":{"rate":{"max":3,"perMs":1576800000000}},"revision":1}', 'vuznnxq95n-2', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	keyRate', 'queue:info', NULL, '1|{"origin":"d1818a1d-617a-4bf5-832a-be9ef6aeef8d","limits":{"keyRate":{"max":1,"perMs":1576800000000}},"revision":1}', 'vuznnxq95n-3', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	concurrency', 'queue:info', NULL, '1|{"origin":"de3da5a6-e14f-462b-bf95-8f4f768dd592","limits":{"concurrency":2},"revision":1}', 'vuznnxq95n-5', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	keyRate', 'queue:info', NULL, '1|{"origin":"e11e6a88-45d2-4ba9-ab1e-7c6d2f6c34e4","limits":{"keyRate":{"max":1,"perMs":1576800000000}},"revision":1}', 'vuznnxq95n-4', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	concurrency', 'queue:info', NULL, '1|{"origin":"4072f643-47ea-461e-9c21-15e99c3b5a05","limits":{"concurrency":2},"revision":1}', 'vuznnxq95n-6', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	rate', 'rate:', NULL, '1|{"log":[[1798869389176,2]],"reserved":{}}', 'vuznnxq95n-d', 3375669389502);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	rate', 'rate:', NULL, '1|{"log":[[1798869389196,2]],"reserved":{}}', 'vuznnxq95n-e', 3375669389525);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	keyRate', 'keyrate:a', NULL, '1|[[1798869389237,1]]', 'vuznnxq95n-g', 3375669389289);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	keyRate', 'keyrate:a', NULL, '1|[[1798869389254,1]]', 'vuznnxq95n-i', 3375669389307);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	concurrency', 'slots:', NULL, '1|{"04777ebc30c6":[1798869419270,1]}', 'vuznnxq95n-j', 1798869419271);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	paused', 'queue:info', NULL, '1|{"origin":"45d81545-994e-4fa1-b97e-135386aec916","pausedUntil":true,"revision":1}', 'vuznnxq95n-k', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	paused-long', 'queue:info', NULL, '1|{"origin":"46333ec5-0f98-47ad-b07e-1c68df3bf344","pausedUntil":3375669389320,"revision":1}', 'vuznnxq95n-l', 3375755789321);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	concurrency', 'slots:', NULL, '1|{"24f584df113c":[1798869419318,1]}', 'vuznnxq95n-m', 1798869419321);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	paused-briefly', 'queue:info', NULL, '1|{"origin":"b19ceb4e-6c3a-4bfa-8ddd-183910bab1d0","pausedUntil":1798869419337,"revision":1}', 'vuznnxq95n-n', 1798955819339);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	paused', 'queue:info', NULL, '1|{"origin":"8a94dd53-eb0e-4d6d-a921-0207ebe4547e","pausedUntil":true,"revision":1}', 'vuznnxq95n-o', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	paused-long', 'queue:info', NULL, '1|{"origin":"b7f1ff68-f44d-49ef-9ca7-ace6c2639967","pausedUntil":3375669389372,"revision":1}', 'vuznnxq95n-p', 3375755789374);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	paused-briefly', 'queue:info', NULL, '1|{"origin":"f413e8dc-b231-4ad3-8784-381a6e313b80","pausedUntil":1798869419384,"revision":1}', 'vuznnxq95n-q', 1798955819386);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	exports', 'record:7f7404aa-3d19-4757-bbea-c45a9273d0e0', NULL, '1|{"state":"waiting","attempt":0,"createdAt":1798869389476,"keepMs":86400000}', 'new', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	exports', 'record:90806fa4-a866-4ab6-91f0-7c4a973f4941', NULL, '1|{"state":"delayed","attempt":0,"createdAt":1798869389485,"keepMs":86400000,"dueAt":1798869419483,"deliveryAt":1798869419483}', 'vuznnxq95n-r', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	exports', 'record:5ce5d991-30d7-4967-b3e8-9195710b0dcd', NULL, '1|{"state":"delayed","attempt":0,"createdAt":1798869389493,"keepMs":86400000,"dueAt":3375669389491,"deliveryAt":3375669389491}', 'vuznnxq95n-s', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	exports', 'record:183c9b82-c278-4dc1-baad-8da6062c5835', NULL, '1|{"state":"cancelled","attempt":0,"createdAt":1798869389446,"keepMs":3153600000000,"finishedAt":1798869389566,"inBroker":true}', 'vuznnxq95n-u', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	exports', 'record:daee2762-03ad-4a33-8ffa-c8bea3c549f5', NULL, '1|{"state":"waiting","attempt":0,"createdAt":1798869389570,"keepMs":86400000}', 'new', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	exports', 'record:e17ae76a-7827-4a5f-8784-da82463aee07', NULL, '1|{"state":"cancelled","attempt":0,"createdAt":1798869389453,"keepMs":86400000,"finishedAt":1798869389574,"inBroker":true}', 'vuznnxq95n-v', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	exports', 'record:89fae0d6-87a3-4ec2-8749-371439045007', NULL, '1|{"state":"delayed","attempt":0,"createdAt":1798869389531,"keepMs":86400000,"dueAt":1798869419585,"deliveryAt":4952469389530}', 'vuznnxq95n-w', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	exports', 'record:dd7dae47-2ec7-4896-b9f7-8cb7d8c6c7a9', NULL, '1|{"state":"delayed","attempt":0,"createdAt":1798869389579,"keepMs":86400000,"dueAt":1798869419578,"deliveryAt":1798869419578}', 'vuznnxq95n-x', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	exports', 'record:7e2b5a5f-1fda-4ecf-84d7-52d961c63a82', NULL, '1|{"state":"delayed","attempt":0,"createdAt":1798869389592,"keepMs":86400000,"dueAt":3375669389591,"deliveryAt":3375669389591}', 'vuznnxq95n-y', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	exports', 'record:37744170-4f42-40bb-9fe2-3b666539faa1', NULL, '1|{"state":"cancelled","attempt":0,"createdAt":1798869389531,"keepMs":3153600000000,"finishedAt":1798869389659,"inBroker":true}', 'vuznnxq95n-12', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	exports', 'record:5c40969c-8e30-40be-8185-4b6037f57fce', NULL, '1|{"state":"delayed","attempt":0,"createdAt":1798869389607,"keepMs":86400000,"dueAt":1798869419678,"deliveryAt":4952469389605}', 'vuznnxq95n-18', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	done', 'record:15512b26-6d21-4871-ad78-ccfb76cf5548', NULL, '1|{"state":"done","attempt":1,"createdAt":1798869389394,"keepMs":3153600000000,"progress":["application/vnd.notices.devalue.v1+json","[{\"rows\":1,\"seen\":2},500,[\"Set\",3],\"a|b\"]"],"finishedAt":1798869389691,"result":["application/vnd.notices.devalue.v1+json","[{\"file\":1,\"at\":2,\"rows\":3},\"report é.csv\",[\"Date\",\"1970-01-01T00:00:00.000Z\"],[\"BigInt\",\"1180591620717411303424\"]]"]}', 'vuznnxq95n-1b', 4952469389693);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	committed', 'record:ef4d03a4-e5f9-401d-befa-e7d1f998cd7b', NULL, '1|{"state":"running","attempt":1,"createdAt":1798869389548,"keepMs":3153600000000,"runner":"dc9da8b0e","leasedUntil":1798869419844}', 'vuznnxq95n-1x', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	dead', 'record:9013cf1b-c278-4941-84c5-c81ad7f5f2e5', NULL, '1|{"state":"dead","attempt":1,"createdAt":1798869389378,"keepMs":86400000,"error":{"name":"TypeError","message":"card declined","code":402,"cause":{"name":"Error","message":"no funds"},"stack":"TypeError: card declined\n    at pay"},"finishedAt":1798869389720}', 'vuznnxq95n-1i', 1798955789721);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	dead', 'record:48a5b7af-9786-4f90-8275-dbff6552d07a', NULL, '1|{"state":"dead","attempt":1,"createdAt":1798869389439,"keepMs":3153600000000,"error":{"name":"TypeError","message":"card declined","code":402,"cause":{"name":"Error","message":"no funds"},"stack":"TypeError: card declined\n    at pay"},"finishedAt":1798869389738}', 'vuznnxq95n-1k', 4952469389740);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	retried', 'record:1300ff60-4552-4ac3-a288-f73b56482003', NULL, '1|{"state":"delayed","attempt":1,"createdAt":1798869389462,"keepMs":86400000,"error":{"name":"TypeError","message":"card declined","code":402,"cause":{"name":"Error","message":"no funds"},"stack":"TypeError: card declined\n    at pay"},"dueAt":1798869419785,"deliveryAt":1798869419785}', 'vuznnxq95n-1q', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	', 'schedule:all', NULL, '1|"missed"', 'vuznnxq95n-29', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	cancelling', 'record:42543a4b-75ec-433f-9f7d-a8ba6f0b4627', NULL, '1|{"state":"running","attempt":1,"createdAt":1798869389430,"keepMs":3153600000000,"runner":"dc9da8b0c","leasedUntil":1798869419830,"cancelling":true}', 'vuznnxq95n-1v', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	cancelling', 'record:a144fee6-697e-435c-a7cf-3c8bc949c132', NULL, '1|{"state":"running","attempt":1,"createdAt":1798869389497,"keepMs":3153600000000,"runner":"dc9da8b0f","leasedUntil":1798869419845,"cancelling":true}', 'vuznnxq95n-1z', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	', 'schedule:nightly', NULL, '1|"reports"', 'vuznnxq95n-24', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	reports', 'queue:info', NULL, '1|{"origin":"8ea13f16-cbea-404b-b78e-6790a9f2f6d4","hasSchedules":true,"revision":1}', 'vuznnxq95n-26', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	exports', 'record:5b6b67f3-d152-427b-9f5e-9b7af334b5ab', NULL, '1|{"state":"cancelled","attempt":0,"createdAt":1798869389553,"keepMs":86400000,"finishedAt":1798869389668,"inBroker":true}', 'vuznnxq95n-15', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	running', 'record:e32ad480-8f1d-4dae-b06b-fb0fe8327ae4', NULL, '1|{"state":"running","attempt":1,"createdAt":1798869389480,"keepMs":86400000,"progress":["application/vnd.notices.devalue.v1+json","[{\"rows\":1,\"seen\":2},500,[\"Set\",3],\"a|b\"]"],"runner":"dc9da8b0d","leasedUntil":1798869419830}', 'vuznnxq95n-1w', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	committed', 'record:4343c7ac-73bf-44e1-82e7-5d40d6c93ab9', NULL, '1|{"state":"running","attempt":1,"createdAt":1798869389640,"keepMs":3153600000000,"runner":"dc9da8b0g","leasedUntil":1798869419861}', 'vuznnxq95n-20', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	', 'schedule:all', NULL, '1|"missed"', 'vuznnxq95n-2a', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	missed', 'schedule:all', NULL, '1|{"definition":{"everyMs":1000,"timeZone":"UTC","startAt":1798869420000,"endAt":1798869422500,"missed":"all","overlap":true,"content":["application/json","\"all\""]},"nextAt":1798869420000}', 'vuznnxq95n-2e', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	missed', 'schedule:once', NULL, '1|{"definition":{"cron":"* * * * * *","timeZone":"UTC","startAt":1798869420000,"endAt":1798869422500,"missed":"once","overlap":true,"content":["application/json","\"once\""]},"nextAt":1798869420000}', 'vuznnxq95n-2l', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	', 'schedule:skip', NULL, '1|"missed"', 'vuznnxq95n-2m', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	missed', 'queue:info', NULL, '1|{"origin":"5024b35f-0a80-40b2-999b-b3d425409773","hasSchedules":true,"revision":3}', 'vuznnxq95n-2o', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	checkout', 'step:59be4341-b898-4674-af03-25978a48d37b:0', NULL, '1|{"name":"reserve","value":["application/json","\"reserve by 0.2.0\""]}', 'vuznnxq95n-37', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	checkout', 'step:59be4341-b898-4674-af03-25978a48d37b:1', NULL, '1|{"name":"charge","value":["application/json","\"charge by 0.2.0\""]}', 'vuznnxq95n-39', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	reminders', 'record:11ba00c4-7729-406b-8145-83d484ccb52d', NULL, '1|{"state":"delayed","attempt":1,"createdAt":1798869391058,"keepMs":86400000,"asleep":true,"deliveryAt":3375669391168}', 'vuznnxq95n-6b', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	reminders', 'record:b514af5b-04e5-455f-ad4e-9c6cd76544f0', NULL, '1|{"state":"delayed","attempt":1,"createdAt":1798869391081,"keepMs":86400000,"asleep":true,"deliveryAt":1798869452700}', 'vuznnxq95n-6l', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	orders', 'record:3265d02c-f40b-46b3-ace7-ac00fe07169b', NULL, '1|{"state":"dead","attempt":1,"createdAt":1798869390410,"keepMs":3153600000000,"error":{"name":"NoticesError","message":"Child 1 of \"parts\" failed: card declined","code":"FAILED","cause":{"name":"TypeError","message":"card declined","code":402,"cause":{"name":"Error","message":"no funds"}},"stack":"NoticesError: Child 1 of \"parts\" failed: card declined"},"finishedAt":1798869390645}', 'vuznnxq95n-4a', 4952469390647);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	orders', 'step:986f93ec-4862-4a6d-b49f-e421e9525e43:0', NULL, '1|{"name":"plan","value":["application/json","\"plan by 0.2.0\""]}', 'vuznnxq95n-4i', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	orders', 'step:986f93ec-4862-4a6d-b49f-e421e9525e43:1', NULL, '1|{"name":"parts","children":5}', 'vuznnxq95n-4j', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	orders', 'children:d21c5b6b-7ae9-57fa-8f73-f63e79f6eac1', NULL, '1|{"queues":["labels","emails","parcels","bundles"],"places":[0,1,2,3,0]}', 'vuznnxq95n-4n', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	emails', 'record:e2fab33e-80b3-545b-8e03-820000000001', NULL, '1|{"state":"waiting","attempt":0,"createdAt":1798869390898,"keepMs":0,"parent":{"queue":"bundles","id":"d21c5b6b-7ae9-57fa-8f73-f63e00000003","gather":"e2fab33e-80b3-545b-8e03-8200c695910d","index":1}}', 'new', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	labels', 'record:d21c5b6b-7ae9-57fa-8f73-f63e00000000', NULL, '1|{"state":"done","attempt":1,"createdAt":1798869390743,"keepMs":0,"parent":{"queue":"orders","id":"986f93ec-4862-4a6d-b49f-e421e9525e43","gather":"d21c5b6b-7ae9-57fa-8f73-f63e79f6eac1","index":0},"finishedAt":1798869390968,"result":["application/json","\"label 0 by 0.2.0\""]}', 'vuznnxq95n-5f', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	labels', 'record:d21c5b6b-7ae9-57fa-8f73-f63e00000004', NULL, '1|{"state":"done","attempt":1,"createdAt":1798869390743,"keepMs":0,"parent":{"queue":"orders","id":"986f93ec-4862-4a6d-b49f-e421e9525e43","gather":"d21c5b6b-7ae9-57fa-8f73-f63e79f6eac1","index":4},"finishedAt":1798869390985,"result":["application/json","\"label 4 by 0.2.0\""]}', 'vuznnxq95n-5j', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	orders', 'gather:d21c5b6b-7ae9-57fa-8f73-f63e79f6eac1', NULL, '1|{"cursor":3,"sent":true}', 'vuznnxq95n-5l', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	parcels', 'step:d21c5b6b-7ae9-57fa-8f73-f63e00000002:0', NULL, '1|{"name":"pack","value":["application/json","\"pack by 0.2.0\""]}', 'vuznnxq95n-5q', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	reminders', 'step:c4cb56f8-942d-4173-82aa-dffff83d6a91:0', NULL, '1|{"name":"welcome","value":["application/json","\"welcome by 0.2.0\""]}', 'vuznnxq95n-60', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	reminders', 'step:c4cb56f8-942d-4173-82aa-dffff83d6a91:1', NULL, '1|{"name":"pause","until":1798869421122}', 'vuznnxq95n-62', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	reminders', 'wait:c4cb56f8-942d-4173-82aa-dffff83d6a91', NULL, '1|{"gathers":[],"until":1798869421122,"since":1798869391130,"deliveryAt":1798869421122}', 'vuznnxq95n-64', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	done', 'record:344f723e-bc2d-452d-ac15-c5b0d7664c0c', NULL, '1|{"state":"done","attempt":1,"createdAt":1798869389346,"keepMs":3153600000000,"progress":["application/vnd.notices.devalue.v1+json","[{\"rows\":1,\"seen\":2},500,[\"Set\",3],\"a|b\"]"],"finishedAt":1798869389661,"result":["application/vnd.notices.devalue.v1+json","[{\"file\":1,\"at\":2,\"rows\":3},\"report é.csv\",[\"Date\",\"1970-01-01T00:00:00.000Z\"],[\"BigInt\",\"1180591620717411303424\"]]"]}', 'vuznnxq95n-13', 4952469389663);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	done', 'record:34ec1fec-4c00-415a-9e50-251aee81ef37', NULL, '1|{"state":"done","attempt":1,"createdAt":1798869389367,"keepMs":86400000,"progress":["application/vnd.notices.devalue.v1+json","[{\"rows\":1,\"seen\":2},500,[\"Set\",3],\"a|b\"]"],"finishedAt":1798869389673,"result":["application/vnd.notices.devalue.v1+json","[{\"file\":1,\"at\":2,\"rows\":3},\"report é.csv\",[\"Date\",\"1970-01-01T00:00:00.000Z\"],[\"BigInt\",\"1180591620717411303424\"]]"]}', 'vuznnxq95n-17', 1798955789675);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	', 'schedule:once', NULL, '1|"missed"', 'vuznnxq95n-2f', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	emails', 'record:635de907-e380-5cda-bfcc-046d00000001', NULL, '1|{"state":"dead","attempt":1,"createdAt":1798869390454,"keepMs":0,"error":{"name":"TypeError","message":"card declined","code":402,"cause":{"name":"Error","message":"no funds"},"stack":"TypeError: card declined\n    at pay"},"parent":{"queue":"orders","id":"d32e91ff-5e11-46a6-846c-dcb867611180","gather":"635de907-e380-5cda-bfcc-046d7cfaa123","index":1},"finishedAt":1798869390594}', 'vuznnxq95n-41', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	orders', 'step:27b8e23a-d99c-4d5d-9341-2d258cab76ba:0', NULL, '1|{"name":"plan","value":["application/json","\"plan by 0.2.0\""]}', 'vuznnxq95n-4m', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	orders', 'step:27b8e23a-d99c-4d5d-9341-2d258cab76ba:1', NULL, '1|{"name":"parts","children":5}', 'vuznnxq95n-4o', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	orders', 'children:4d0df2d7-3173-59b8-8a2e-f244940362f4', NULL, '1|{"queues":["labels","emails","parcels","bundles"],"places":[0,1,2,3,0]}', 'vuznnxq95n-4r', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	orders', 'wait:27b8e23a-d99c-4d5d-9341-2d258cab76ba', NULL, '1|{"gathers":["4d0df2d7-3173-59b8-8a2e-f244940362f4"],"since":1798869390812,"deliveryAt":1798869395812}', 'vuznnxq95n-4v', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	labels', 'record:4d0df2d7-3173-59b8-8a2e-f24400000000', NULL, '1|{"state":"done","attempt":1,"createdAt":1798869390773,"keepMs":0,"parent":{"queue":"orders","id":"27b8e23a-d99c-4d5d-9341-2d258cab76ba","gather":"4d0df2d7-3173-59b8-8a2e-f244940362f4","index":0},"finishedAt":1798869391044,"result":["application/json","\"label 0 by 0.2.0\""]}', 'vuznnxq95n-5p', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	labels', 'record:4d0df2d7-3173-59b8-8a2e-f24400000004', NULL, '1|{"state":"done","attempt":1,"createdAt":1798869390773,"keepMs":0,"parent":{"queue":"orders","id":"27b8e23a-d99c-4d5d-9341-2d258cab76ba","gather":"4d0df2d7-3173-59b8-8a2e-f244940362f4","index":4},"finishedAt":1798869391057,"result":["application/json","\"label 4 by 0.2.0\""]}', 'vuznnxq95n-5t', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	orders', 'gather:4d0df2d7-3173-59b8-8a2e-f244940362f4', NULL, '1|{"cursor":3,"sent":true}', 'vuznnxq95n-5x', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	parcels', 'queue:info', NULL, '1|{"origin":"18cf511a-8d50-423f-8657-9425aca43054","hasSteps":true,"revision":1}', 'vuznnxq95n-61', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	reminders', 'step:fb65c813-6c18-49f6-99a1-2c2e4ddb32b4:0', NULL, '1|{"name":"welcome","value":["application/json","\"welcome by 0.2.0\""]}', 'vuznnxq95n-6a', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	reminders', 'step:fb65c813-6c18-49f6-99a1-2c2e4ddb32b4:1', NULL, '1|{"name":"pause","until":1798869421178}', 'vuznnxq95n-6c', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	reminders', 'wait:fb65c813-6c18-49f6-99a1-2c2e4ddb32b4', NULL, '1|{"gathers":[],"until":1798869421178,"since":1798869391183,"deliveryAt":1798869421178}', 'vuznnxq95n-6e', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	dead', 'record:34a72ca1-914c-48f7-bb32-f61454f8afd8', NULL, '1|{"state":"dead","attempt":1,"createdAt":1798869389373,"keepMs":3153600000000,"error":{"name":"TypeError","message":"card declined","code":402,"cause":{"name":"Error","message":"no funds"},"stack":"TypeError: card declined\n    at pay"},"finishedAt":1798869389708}', 'vuznnxq95n-1f', 4952469389709);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	retried', 'record:cd0f3f2a-f621-42d4-8e99-6c5eace5b8fb', NULL, '1|{"state":"delayed","attempt":1,"createdAt":1798869389387,"keepMs":86400000,"error":{"name":"TypeError","message":"card declined","code":402,"cause":{"name":"Error","message":"no funds"},"stack":"TypeError: card declined\n    at pay"},"dueAt":1798869419748,"deliveryAt":1798869419748}', 'vuznnxq95n-1n', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	running', 'record:ec4b45f1-d478-4be3-8479-812493791b09', NULL, '1|{"state":"running","attempt":1,"createdAt":1798869389414,"keepMs":86400000,"progress":["application/vnd.notices.devalue.v1+json","[{\"rows\":1,\"seen\":2},500,[\"Set\",3],\"a|b\"]"],"runner":"dc9da8b0b","leasedUntil":1798869419810}', 'vuznnxq95n-1s', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	', 'schedule:nightly', NULL, '1|"reports"', 'vuznnxq95n-23', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	reports', 'queue:info', NULL, '1|{"origin":"065ef625-e94c-48cd-a8f0-b9e831a2093a","hasSchedules":true,"revision":1}', 'vuznnxq95n-25', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	reports', 'schedule:nightly', NULL, '1|{"definition":{"cron":"0 2 * * *","timeZone":"Europe/Berlin","startAt":4733553600000,"missed":"once","overlap":true,"content":["application/vnd.notices.devalue.v1+json","[{\"file\":1,\"at\":2,\"rows\":3},\"report é.csv\",[\"Date\",\"1970-01-01T00:00:00.000Z\"],[\"BigInt\",\"1180591620717411303424\"]]"],"headers":{"tenant":"a|b é","tries":3,"urgent":true},"ttlMs":1576800000000,"key":"sales"},"nextAt":4733600400000}', 'vuznnxq95n-27', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	missed', 'schedule:once', NULL, '1|{"definition":{"cron":"* * * * * *","timeZone":"UTC","startAt":1798869420000,"endAt":1798869422500,"missed":"once","overlap":true,"content":["application/json","\"once\""]},"nextAt":1798869420000}', 'vuznnxq95n-2i', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	', 'schedule:skip', NULL, '1|"missed"', 'vuznnxq95n-2k', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	orders', 'queue:info', NULL, '1|{"origin":"2f4cdd5a-3d21-4ef7-9124-e9f60d033750","hasSteps":true,"revision":1}', 'vuznnxq95n-3a', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	bundles', 'step:4d0df2d7-3173-59b8-8a2e-f24400000003:0', NULL, '1|{"name":"contents","children":2}', 'vuznnxq95n-56', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	bundles', 'children:defbc230-4ed9-5cc7-abff-c1e6d1418945', NULL, '1|{"queues":["labels","emails"],"places":[0,1]}', 'vuznnxq95n-5a', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	bundles', 'gather:defbc230-4ed9-5cc7-abff-c1e6d1418945', NULL, '1|{"cursor":1,"sent":true}', 'vuznnxq95n-5c', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	bundles', 'wait:4d0df2d7-3173-59b8-8a2e-f24400000003', NULL, '1|{"gathers":["defbc230-4ed9-5cc7-abff-c1e6d1418945"],"since":1798869390966,"deliveryAt":1798869395966}', 'vuznnxq95n-5e', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	bundles', 'record:4d0df2d7-3173-59b8-8a2e-f24400000003', NULL, '1|{"state":"delayed","attempt":1,"createdAt":1798869390773,"keepMs":0,"parent":{"queue":"orders","id":"27b8e23a-d99c-4d5d-9341-2d258cab76ba","gather":"4d0df2d7-3173-59b8-8a2e-f244940362f4","index":3},"asleep":true,"deliveryAt":1798869395970}', 'vuznnxq95n-5h', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	labels', 'record:defbc230-4ed9-5cc7-abff-c1e600000000', NULL, '1|{"state":"done","attempt":1,"createdAt":1798869390933,"keepMs":0,"parent":{"queue":"bundles","id":"4d0df2d7-3173-59b8-8a2e-f24400000003","gather":"defbc230-4ed9-5cc7-abff-c1e6d1418945","index":0},"finishedAt":1798869391059,"result":["application/json","\"label 10 by 0.2.0\""]}', 'vuznnxq95n-5v', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	done', 'record:b1d3c963-361d-44d8-be01-b1f2b9b63598', NULL, '1|{"state":"done","attempt":1,"createdAt":1798869389417,"keepMs":86400000,"progress":["application/vnd.notices.devalue.v1+json","[{\"rows\":1,\"seen\":2},500,[\"Set\",3],\"a|b\"]"],"finishedAt":1798869389711,"result":["application/vnd.notices.devalue.v1+json","[{\"file\":1,\"at\":2,\"rows\":3},\"report é.csv\",[\"Date\",\"1970-01-01T00:00:00.000Z\"],[\"BigInt\",\"1180591620717411303424\"]]"]}', 'vuznnxq95n-1h', 1798955789712);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	dead', 'record:012eaca7-8e9b-49b2-ac24-8053c3c7d255', NULL, '1|{"state":"dead","attempt":1,"createdAt":1798869389447,"keepMs":86400000,"error":{"name":"TypeError","message":"card declined","code":402,"cause":{"name":"Error","message":"no funds"},"stack":"TypeError: card declined\n    at pay"},"finishedAt":1798869389752}', 'vuznnxq95n-1o', 1798955789753);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	committed', 'committed:ef4d03a4-e5f9-401d-befa-e7d1f998cd7b', NULL, '1|true', 'vuznnxq95n-21', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	committed', 'committed:4343c7ac-73bf-44e1-82e7-5d40d6c93ab9', NULL, '1|true', 'vuznnxq95n-22', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	missed', 'schedule:skip', NULL, '1|{"definition":{"everyMs":1000,"timeZone":"UTC","startAt":1798869420000,"endAt":1798869422500,"missed":"skip","overlap":true,"content":["application/json","\"skip\""]},"nextAt":1798869420000}', 'vuznnxq95n-2r', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	', 'schedule:poll', NULL, '1|"polls"', 'vuznnxq95n-2t', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	polls', 'queue:info', NULL, '1|{"origin":"e933ae35-abc7-4f85-a285-0538f0b7ea68","hasSchedules":true,"revision":1}', 'vuznnxq95n-2v', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	parcels', 'record:d21c5b6b-7ae9-57fa-8f73-f63e00000002', NULL, '1|{"state":"running","attempt":1,"createdAt":1798869390743,"keepMs":0,"parent":{"queue":"orders","id":"986f93ec-4862-4a6d-b49f-e421e9525e43","gather":"d21c5b6b-7ae9-57fa-8f73-f63e79f6eac1","index":2},"runner":"dc9da8b0w","leasedUntil":1798869421024}', 'vuznnxq95n-5m', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	checkout', 'queue:info', NULL, '1|{"origin":"bb69aead-54af-486f-9e93-af440cc54e68","hasSteps":true,"revision":1}', 'vuznnxq95n-31', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	orders', 'step:3265d02c-f40b-46b3-ace7-ac00fe07169b:0', NULL, '1|{"name":"plan","value":["application/json","\"plan by 0.2.0\""]}', 'vuznnxq95n-3g', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	orders', 'step:3265d02c-f40b-46b3-ace7-ac00fe07169b:1', NULL, '1|{"name":"parts","children":2}', 'vuznnxq95n-3i', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	orders', 'children:c3ecc334-989d-56d6-ae00-3e3c13a3124f', NULL, '1|{"queues":["labels","emails"],"places":[0,1]}', 'vuznnxq95n-3l', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	parcels', 'queue:info', NULL, '1|{"origin":"4cd40002-97b0-464a-94e3-4d2c315ac3b3","hasSteps":true,"revision":1}', 'vuznnxq95n-5o', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	polls', 'schedule:poll', NULL, '1|{"definition":{"everyMs":200,"timeZone":"UTC","missed":"once","overlap":false,"content":["application/json","\"poll\""]},"nextAt":1798869391459,"lastAt":1798869390259}', 'vuznnxq95n-6u', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	labels', 'record:c3ecc334-989d-56d6-ae00-3e3c00000000', NULL, '1|{"state":"done","attempt":1,"createdAt":1798869390472,"keepMs":0,"parent":{"queue":"orders","id":"3265d02c-f40b-46b3-ace7-ac00fe07169b","gather":"c3ecc334-989d-56d6-ae00-3e3c13a3124f","index":0},"finishedAt":1798869390548,"result":["application/json","\"label 0 by 0.2.0\""]}', 'vuznnxq95n-3u', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	orders', 'gather:c3ecc334-989d-56d6-ae00-3e3c13a3124f', NULL, '1|{"cursor":1,"sent":true,"failed":1}', 'vuznnxq95n-3z', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	orders', 'record:986f93ec-4862-4a6d-b49f-e421e9525e43', NULL, '1|{"state":"delayed","attempt":1,"createdAt":1798869390671,"keepMs":86400000,"asleep":true,"deliveryAt":1798869395796}', 'vuznnxq95n-4u', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	bundles', 'step:d21c5b6b-7ae9-57fa-8f73-f63e00000003:0', NULL, '1|{"name":"contents","children":2}', 'vuznnxq95n-50', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	bundles', 'children:e2fab33e-80b3-545b-8e03-8200c695910d', NULL, '1|{"queues":["labels","emails"],"places":[0,1]}', 'vuznnxq95n-55', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	bundles', 'gather:e2fab33e-80b3-545b-8e03-8200c695910d', NULL, '1|{"cursor":1,"sent":true}', 'vuznnxq95n-58', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	labels', 'record:e2fab33e-80b3-545b-8e03-820000000000', NULL, '1|{"state":"done","attempt":1,"createdAt":1798869390898,"keepMs":0,"parent":{"queue":"bundles","id":"d21c5b6b-7ae9-57fa-8f73-f63e00000003","gather":"e2fab33e-80b3-545b-8e03-8200c695910d","index":0},"finishedAt":1798869390995,"result":["application/json","\"label 10 by 0.2.0\""]}', 'vuznnxq95n-5k', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	reports', 'schedule:nightly', NULL, '1|{"definition":{"cron":"0 2 * * *","timeZone":"Europe/Berlin","startAt":4733553600000,"missed":"once","overlap":true,"content":["application/vnd.notices.devalue.v1+json","[{\"file\":1,\"at\":2,\"rows\":3},\"report é.csv\",[\"Date\",\"1970-01-01T00:00:00.000Z\"],[\"BigInt\",\"1180591620717411303424\"]]"],"headers":{"tenant":"a|b é","tries":3,"urgent":true},"ttlMs":1576800000000,"key":"sales"},"nextAt":4733600400000}', 'vuznnxq95n-28', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	', 'schedule:once', NULL, '1|"missed"', 'vuznnxq95n-2g', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	checkout', 'step:0a845317-0b02-4537-be65-e12788bc9133:0', NULL, '1|{"name":"reserve","value":["application/json","\"reserve by 0.2.0\""]}', 'vuznnxq95n-33', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	orders', 'queue:info', NULL, '1|{"origin":"ac2e149c-0b71-4891-9fb5-2d39ad6350fd","hasSteps":true,"revision":1}', 'vuznnxq95n-3e', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	emails', 'record:d21c5b6b-7ae9-57fa-8f73-f63e00000001', NULL, '1|{"state":"waiting","attempt":0,"createdAt":1798869390743,"keepMs":0,"parent":{"queue":"orders","id":"986f93ec-4862-4a6d-b49f-e421e9525e43","gather":"d21c5b6b-7ae9-57fa-8f73-f63e79f6eac1","index":1}}', 'new', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	orders', 'wait:986f93ec-4862-4a6d-b49f-e421e9525e43', NULL, '1|{"gathers":["d21c5b6b-7ae9-57fa-8f73-f63e79f6eac1"],"since":1798869390779,"deliveryAt":1798869395779}', 'vuznnxq95n-4s', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	bundles', 'queue:info', NULL, '1|{"origin":"8ea5bd10-e264-4e38-9da0-89d7c0bc64c8","hasSteps":true,"revision":1}', 'vuznnxq95n-4z', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	missed', 'schedule:all', NULL, '1|{"definition":{"everyMs":1000,"timeZone":"UTC","startAt":1798869420000,"endAt":1798869422500,"missed":"all","overlap":true,"content":["application/json","\"all\""]},"nextAt":1798869420000}', 'vuznnxq95n-2d', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	missed', 'queue:info', NULL, '1|{"origin":"5dad6845-1b86-4e49-955a-12fa8b78e8a8","hasSchedules":true,"revision":3}', 'vuznnxq95n-2n', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	missed', 'schedule:skip', NULL, '1|{"definition":{"everyMs":1000,"timeZone":"UTC","startAt":1798869420000,"endAt":1798869422500,"missed":"skip","overlap":true,"content":["application/json","\"skip\""]},"nextAt":1798869420000}', 'vuznnxq95n-2p', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	', 'schedule:poll', NULL, '1|"polls"', 'vuznnxq95n-2q', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	polls', 'queue:info', NULL, '1|{"origin":"481e8222-f611-4c44-89d5-78f742b639e2","hasSchedules":true,"revision":1}', 'vuznnxq95n-2s', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	reminders', 'step:14784993-1348-4540-8152-b8884e408935:1', NULL, '1|{"name":"pause","until":1798869452746}', 'vuznnxq95n-6q', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	checkout', 'queue:info', NULL, '1|{"origin":"dd5ded87-b893-404e-83c7-4b918f813eab","hasSteps":true,"revision":1}', 'vuznnxq95n-2z', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	checkout', 'step:02643d81-d182-479e-8daa-79bfc5a54cc2:0', NULL, '1|{"name":"reserve","value":["application/json","\"reserve by 0.2.0\""]}', 'vuznnxq95n-30', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	checkout', 'step:6770b1e7-8658-4616-bbd5-0265707fe528:0', NULL, '1|{"name":"reserve","value":["application/json","\"reserve by 0.2.0\""]}', 'vuznnxq95n-35', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	checkout', 'step:6770b1e7-8658-4616-bbd5-0265707fe528:1', NULL, '1|{"name":"charge","value":["application/json","\"charge by 0.2.0\""]}', 'vuznnxq95n-36', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	bundles', 'queue:info', NULL, '1|{"origin":"be59fc5a-4db0-4b91-a31d-409b623b7760","hasSteps":true,"revision":1}', 'vuznnxq95n-54', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	orders', 'step:d32e91ff-5e11-46a6-846c-dcb867611180:0', NULL, '1|{"name":"plan","value":["application/json","\"plan by 0.2.0\""]}', 'vuznnxq95n-3c', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	orders', 'step:d32e91ff-5e11-46a6-846c-dcb867611180:1', NULL, '1|{"name":"parts","children":2}', 'vuznnxq95n-3d', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	orders', 'children:635de907-e380-5cda-bfcc-046d7cfaa123', NULL, '1|{"queues":["labels","emails"],"places":[0,1]}', 'vuznnxq95n-3h', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	emails', 'record:defbc230-4ed9-5cc7-abff-c1e600000001', NULL, '1|{"state":"waiting","attempt":0,"createdAt":1798869390933,"keepMs":0,"parent":{"queue":"bundles","id":"4d0df2d7-3173-59b8-8a2e-f24400000003","gather":"defbc230-4ed9-5cc7-abff-c1e6d1418945","index":1}}', 'new', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	parcels', 'record:4d0df2d7-3173-59b8-8a2e-f24400000002', NULL, '1|{"state":"running","attempt":1,"createdAt":1798869390773,"keepMs":0,"parent":{"queue":"orders","id":"27b8e23a-d99c-4d5d-9341-2d258cab76ba","gather":"4d0df2d7-3173-59b8-8a2e-f244940362f4","index":2},"runner":"dc9da8b010","leasedUntil":1798869421103}', 'vuznnxq95n-5y', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	parcels', 'step:4d0df2d7-3173-59b8-8a2e-f24400000002:0', NULL, '1|{"name":"pack","value":["application/json","\"pack by 0.2.0\""]}', 'vuznnxq95n-63', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	labels', 'record:635de907-e380-5cda-bfcc-046d00000000', NULL, '1|{"state":"done","attempt":1,"createdAt":1798869390454,"keepMs":0,"parent":{"queue":"orders","id":"d32e91ff-5e11-46a6-846c-dcb867611180","gather":"635de907-e380-5cda-bfcc-046d7cfaa123","index":0},"finishedAt":1798869390572,"result":["application/json","\"label 0 by 0.2.0\""]}', 'vuznnxq95n-3x', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	orders', 'gather:635de907-e380-5cda-bfcc-046d7cfaa123', NULL, '1|{"cursor":1,"sent":true,"failed":1}', 'vuznnxq95n-42', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	reminders', 'wait:14784993-1348-4540-8152-b8884e408935', NULL, '1|{"gathers":[],"until":1798869452746,"since":1798869391252,"deliveryAt":1798869452746}', 'vuznnxq95n-6r', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	orders', 'record:d32e91ff-5e11-46a6-846c-dcb867611180', NULL, '1|{"state":"dead","attempt":1,"createdAt":1798869390393,"keepMs":3153600000000,"error":{"name":"NoticesError","message":"Child 1 of \"parts\" failed: card declined","code":"FAILED","cause":{"name":"TypeError","message":"card declined","code":402,"cause":{"name":"Error","message":"no funds"}},"stack":"NoticesError: Child 1 of \"parts\" failed: card declined"},"finishedAt":1798869390666}', 'vuznnxq95n-4f', 4952469390667);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	emails', 'record:4d0df2d7-3173-59b8-8a2e-f24400000001', NULL, '1|{"state":"waiting","attempt":0,"createdAt":1798869390773,"keepMs":0,"parent":{"queue":"orders","id":"27b8e23a-d99c-4d5d-9341-2d258cab76ba","gather":"4d0df2d7-3173-59b8-8a2e-f244940362f4","index":1}}', 'new', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	orders', 'record:27b8e23a-d99c-4d5d-9341-2d258cab76ba', NULL, '1|{"state":"delayed","attempt":1,"createdAt":1798869390690,"keepMs":86400000,"asleep":true,"deliveryAt":1798869395824}', 'vuznnxq95n-4w', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	reminders', 'queue:info', NULL, '1|{"origin":"4b8bc8b3-4233-48ef-8ec1-670a3ce959f1","hasSteps":true,"revision":1}', 'vuznnxq95n-68', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	polls', 'schedule:poll', NULL, '1|{"definition":{"everyMs":200,"timeZone":"UTC","missed":"once","overlap":false,"content":["application/json","\"poll\""]},"nextAt":1798869391450,"lastAt":1798869390250}', 'vuznnxq95n-6s', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	reminders', 'step:c246454b-f53d-4fbe-a6a0-9f9031774b0b:0', NULL, '1|{"name":"welcome","value":["application/json","\"welcome by 0.2.0\""]}', 'vuznnxq95n-6i', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	reminders', 'step:c246454b-f53d-4fbe-a6a0-9f9031774b0b:1', NULL, '1|{"name":"pause","until":3375669391206}', 'vuznnxq95n-6k', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	reminders', 'wait:c246454b-f53d-4fbe-a6a0-9f9031774b0b', NULL, '1|{"gathers":[],"until":3375669391206,"since":1798869391209,"deliveryAt":3375669391206}', 'vuznnxq95n-6m', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	reminders', 'record:c246454b-f53d-4fbe-a6a0-9f9031774b0b', NULL, '1|{"state":"delayed","attempt":1,"createdAt":1798869391128,"keepMs":86400000,"asleep":true,"deliveryAt":3375669391224}', 'vuznnxq95n-6n', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	reminders', 'step:14784993-1348-4540-8152-b8884e408935:0', NULL, '1|{"name":"welcome","value":["application/json","\"welcome by 0.2.0\""]}', 'vuznnxq95n-6p', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('shop{eu}	reminders', 'record:14784993-1348-4540-8152-b8884e408935', NULL, '1|{"state":"delayed","attempt":1,"createdAt":1798869391133,"keepMs":86400000,"asleep":true,"deliveryAt":1798869452748}', 'vuznnxq95n-6t', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	emails', 'record:c3ecc334-989d-56d6-ae00-3e3c00000001', NULL, '1|{"state":"dead","attempt":1,"createdAt":1798869390472,"keepMs":0,"error":{"name":"TypeError","message":"card declined","code":402,"cause":{"name":"Error","message":"no funds"},"stack":"TypeError: card declined\n    at pay"},"parent":{"queue":"orders","id":"3265d02c-f40b-46b3-ace7-ac00fe07169b","gather":"c3ecc334-989d-56d6-ae00-3e3c13a3124f","index":1},"finishedAt":1798869390575}', 'vuznnxq95n-3y', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	bundles', 'wait:d21c5b6b-7ae9-57fa-8f73-f63e00000003', NULL, '1|{"gathers":["e2fab33e-80b3-545b-8e03-8200c695910d"],"since":1798869390919,"deliveryAt":1798869395919}', 'vuznnxq95n-59', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	bundles', 'record:d21c5b6b-7ae9-57fa-8f73-f63e00000003', NULL, '1|{"state":"delayed","attempt":1,"createdAt":1798869390743,"keepMs":0,"parent":{"queue":"orders","id":"986f93ec-4862-4a6d-b49f-e421e9525e43","gather":"d21c5b6b-7ae9-57fa-8f73-f63e79f6eac1","index":3},"asleep":true,"deliveryAt":1798869395925}', 'vuznnxq95n-5b', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	reminders', 'queue:info', NULL, '1|{"origin":"605ea666-13d1-4fd0-b19e-a9420d499594","hasSteps":true,"revision":1}', 'vuznnxq95n-5z', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	reminders', 'step:11ba00c4-7729-406b-8145-83d484ccb52d:0', NULL, '1|{"name":"welcome","value":["application/json","\"welcome by 0.2.0\""]}', 'vuznnxq95n-66', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	reminders', 'step:11ba00c4-7729-406b-8145-83d484ccb52d:1', NULL, '1|{"name":"pause","until":3375669391161}', 'vuznnxq95n-67', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	reminders', 'wait:11ba00c4-7729-406b-8145-83d484ccb52d', NULL, '1|{"gathers":[],"until":3375669391161,"since":1798869391166,"deliveryAt":3375669391161}', 'vuznnxq95n-69', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	reminders', 'step:b514af5b-04e5-455f-ad4e-9c6cd76544f0:0', NULL, '1|{"name":"welcome","value":["application/json","\"welcome by 0.2.0\""]}', 'vuznnxq95n-6f', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	reminders', 'step:b514af5b-04e5-455f-ad4e-9c6cd76544f0:1', NULL, '1|{"name":"pause","until":1798869452696}', 'vuznnxq95n-6h', NULL);
INSERT INTO notices.store (queue, key, long_key, value, version, expires) VALUES ('	reminders', 'wait:b514af5b-04e5-455f-ad4e-9c6cd76544f0', NULL, '1|{"gathers":[],"until":1798869452696,"since":1798869391201,"deliveryAt":1798869452696}', 'vuznnxq95n-6j', NULL);

INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('shop{eu}	rate', 1, 0, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('shop{eu}	rate', 1, 0, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('	rate', 1, 0, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('	rate', 1, 0, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('shop{eu}	keyRate', 1, 0, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('	keyRate', 1, 0, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('shop{eu}	done', 1, 0, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('shop{eu}	done', 1, 0, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('	done', 1, 0, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('	done', 1, 0, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('shop{eu}	dead', 0, 1, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('shop{eu}	dead', 0, 1, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('	dead', 0, 1, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('	dead', 0, 1, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('shop{eu}	retried', 0, 1, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('shop{eu}	expired', 0, 1, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('	retried', 0, 1, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('	expired', 0, 1, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('shop{eu}	committed', 1, 0, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('	committed', 1, 0, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('shop{eu}	checkout', 0, 1, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('	checkout', 0, 1, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('	labels', 1, 0, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('shop{eu}	labels', 1, 0, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('	emails', 0, 1, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('shop{eu}	emails', 0, 1, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('	orders', 0, 1, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('shop{eu}	orders', 0, 1, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('	labels', 1, 0, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('	labels', 1, 0, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('	labels', 1, 0, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('shop{eu}	labels', 1, 0, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('shop{eu}	labels', 1, 0, false);
INSERT INTO notices.totals (queue, finished, failed, summed) VALUES ('shop{eu}	labels', 1, 0, false);

SELECT pg_catalog.setval('notices.seq', 418, true);
