// Writes tahu_vectors.json: payloads with our own values, encoded by Eclipse Tahu.
//   npm install --no-save sparkplug-payload@1.0.3 && node tests/wire/tahu_vectors.js
const fs = require("fs");
const path = require("path");
const tahu = require("sparkplug-payload").get("spBv1.0");

const T = 1767225600000;
const metric = (name, type, value, more) => ({ name, type, value, ...more });
const aliased = (alias, type, value, more) => ({ alias, type, value, ...more });
const quality = (value) => ({ properties: { Quality: { type: "Int32", value } } });
const pump = (metrics) => ({ templateRef: "Pump", isDefinition: false, metrics });

const changes = {
  timestamp: T + 5000,
  seq: 2,
  metrics: [aliased(0, "Double", 82.5, { timestamp: T + 4000 }), aliased(1, "Int16", -13)],
};

const payloads = {
  node_birth: {
    timestamp: T,
    seq: 0,
    metrics: [
      metric("bdSeq", "Int64", 3),
      metric("Node Control/Rebirth", "Boolean", false),
      metric("Pump", "Template", { isDefinition: true, metrics: [metric("speed", "Int16", 0)] }),
      metric("int8", "Int8", -128),
      metric("int16", "Int16", -32768),
      metric("int32", "Int32", -(2 ** 31)),
      metric("int64", "Int64", -(2 ** 63)),
      metric("minus_one", "Int64", -1),
      metric("uint8", "UInt8", 255),
      metric("uint16", "UInt16", 65535),
      metric("uint32", "UInt32", 2 ** 32 - 1),
      metric("uint64", "UInt64", 2 ** 63),
      metric("float", "Float", 0.375),
      metric("zero", "Double", 0),
      metric("running", "Boolean", true),
      metric("grade", "String", "Extra fein"),
      metric("unknown", "Double", null),
    ],
  },
  device_birth: {
    timestamp: T,
    seq: 1,
    metrics: [
      metric("TI101", "Double", 81.4, { alias: 0, timestamp: T - 86400000 }),
      metric("FI102", "Int16", -12, { alias: 1, ...quality(192) }),
      metric("P1", "Template", pump([metric("speed", "Int16", -900), metric("amps", "Float", 7.5)]), {
        alias: 2,
      }),
    ],
  },
  changes,
  compressed: {
    uuid: "SPBV1.0_COMPRESSED",
    body: require("zlib").gzipSync(tahu.encodePayload(changes)),
    metrics: [metric("algorithm", "String", "GZIP")],
  },
  bad_qualities: {
    timestamp: T + 5000,
    seq: 2,
    metrics: [aliased(0, "Double", 82.5, quality(500)), aliased(1, "Int16", 4, quality(0))],
  },
  historical: {
    timestamp: T + 5000,
    seq: 2,
    metrics: [aliased(0, "Double", 79, { timestamp: T - 60000, isHistorical: true })],
  },
  one_member: {
    timestamp: T + 5000,
    seq: 2,
    metrics: [aliased(2, "Template", pump([metric("speed", "Int16", -1)]))],
  },
  device_death: { timestamp: T + 9000, seq: 2 },
  will: { timestamp: T - 500, metrics: [metric("bdSeq", "Int64", 3)] },
  old_will: { timestamp: T - 90000, metrics: [metric("bdSeq", "Int64", 2)] },
  rebirth_request: {
    timestamp: T,
    metrics: [metric("Node Control/Rebirth", "Boolean", true, { timestamp: T })],
  },
};

const hex = ([name, payload]) => [name, Buffer.from(tahu.encodePayload(payload)).toString("hex")];
const vectors = Object.fromEntries(Object.entries(payloads).map(hex));
fs.writeFileSync(path.join(__dirname, "tahu_vectors.json"), JSON.stringify(vectors, null, 2) + "\n");
