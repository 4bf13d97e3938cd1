-- A history of format version 1, as a station wrote it. Never edit it.
BEGIN TRANSACTION;
CREATE TABLE causes (
    minute INTEGER, job INTEGER, cause TEXT, count INTEGER, PRIMARY KEY (minute, job, cause)
) WITHOUT ROWID;
INSERT INTO "causes" VALUES(29981480,1,'bolt',1);
CREATE TABLE files (written_at TEXT, name TEXT, PRIMARY KEY (written_at, name)) WITHOUT ROWID;
INSERT INTO "files" VALUES('2027-01-02T11:20:42.210345+00:00','SN-1.png');
INSERT INTO "files" VALUES('2027-01-02T11:20:42.236313+00:00','SN-2.png');
CREATE TABLE minutes (
    minute INTEGER, job INTEGER, first_id INTEGER, last_id INTEGER,
    passed INTEGER, failed INTEGER, uninspected INTEGER,
    scores INTEGER, score_sum REAL, highest_score REAL, detections INTEGER, confidence_sum REAL,
    PRIMARY KEY (minute, job)
) WITHOUT ROWID;
INSERT INTO "minutes" VALUES(29981480,1,1,2,1,1,0,1,0.0,0.0,6,6.0);
CREATE TABLE pictures (id INTEGER PRIMARY KEY, file TEXT NOT NULL, bytes INTEGER NOT NULL, overlay TEXT);
INSERT INTO "pictures" VALUES(2,'pictures/0/2.bmp',46134,'{"classes": ["nut", "bolt"], "boxes": [[16.0, 16.0, 32.0, 32.0], [128.0, 16.0, 144.0, 32.0], [48.0, 64.0, 64.0, 80.0]], "scores": [1.0, 1.0, 1.0], "labels": [0, 1, 0], "culprits": [false, true, false], "marks": [{"points": [[0.0, 0.0], [80.0, 0.0], [80.0, 96.0], [0.0, 96.0]], "state": "pass", "name": "two nuts on the flange"}], "heat": null}');
CREATE TABLE pieces (
    id INTEGER PRIMARY KEY, time REAL NOT NULL, job INTEGER NOT NULL, verdict TEXT NOT NULL, mark TEXT,
    folded_name TEXT NOT NULL
);
INSERT INTO "pieces" VALUES(1,1798888842.225,1,'pass',NULL,'sn-1.png');
INSERT INTO "pieces" VALUES(2,1798888842.238,1,'fail','good','sn-2.png');
CREATE TABLE records (id INTEGER PRIMARY KEY, record TEXT NOT NULL);
INSERT INTO "records" VALUES(1,'{"image": "SN-1.png", "written_at": "2027-01-02T11:20:42.210345+00:00", "verdict": "pass", "reasons": ["two nuts on the flange: found 2, expected 2", "bolt: found 0, expected none"], "width": 160, "height": 96, "detections": [{"label": "nut", "score": 1.0, "box": [16.0, 16.0, 32.0, 32.0]}, {"label": "nut", "score": 1.0, "box": [128.0, 16.0, 144.0, 32.0]}, {"label": "nut", "score": 1.0, "box": [48.0, 64.0, 64.0, 80.0]}], "inspected_at": "2027-01-02T11:20:42.225+00:00", "model_sha256": "b76ebf66eaa550e3a44a95d3bf01b4c1206b5286c4e2bdb7191a4253baa66861", "rules_sha256": "b93feb24f475c3135ccebde1fecaf4e59b2348e4f79b6faa299e194d36671573", "score": 0.0, "cause": 0, "causes": [], "engine": "model.onnx on CPU", "job": 1, "job_name": "flange", "link": "modbus", "trigger": 7}');
INSERT INTO "records" VALUES(2,'{"image": "SN-2.png", "written_at": "2027-01-02T11:20:42.236313+00:00", "verdict": "fail", "reasons": ["bolt: found 1, expected none"], "width": 160, "height": 96, "detections": [{"label": "nut", "score": 1.0, "box": [16.0, 16.0, 32.0, 32.0]}, {"label": "bolt", "score": 1.0, "box": [128.0, 16.0, 144.0, 32.0]}, {"label": "nut", "score": 1.0, "box": [48.0, 64.0, 64.0, 80.0]}], "inspected_at": "2027-01-02T11:20:42.238+00:00", "model_sha256": "b76ebf66eaa550e3a44a95d3bf01b4c1206b5286c4e2bdb7191a4253baa66861", "rules_sha256": "b93feb24f475c3135ccebde1fecaf4e59b2348e4f79b6faa299e194d36671573", "score": 999999.0, "cause": 2, "causes": ["bolt"], "engine": "model.onnx on CPU", "job": 1, "job_name": "flange", "link": "modbus", "trigger": 8}');
CREATE TABLE state (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO "state" VALUES('jobs','{"current": 1, "files": [{"number": 1, "name": "flange", "model": "/srv/station/m", "rules": "/srv/station/rules.toml", "reference": [], "calibration": null}]}');
INSERT INTO "state" VALUES('modbus','[1, 9]');
CREATE TABLE unanswered (link TEXT, number INTEGER, job INTEGER, time REAL);
INSERT INTO "unanswered" VALUES('modbus',9,1,1798888842.269);
CREATE INDEX marked ON pieces (id) WHERE mark IS NOT NULL;
COMMIT;
PRAGMA application_id = 1347635273;
PRAGMA user_version = 1;
