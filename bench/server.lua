-- Requests for wrk. Arguments: the work (claim, stored_claim, look_up or mixed), the first row, and how
-- many. The bearer token is $BENCH_TOKEN, or else "bench".
local sources = {
  look_up = "query q($slug: String) { match { $t: Task { slug: $slug } } return { $t.owner, $t.epoch } }",
  claim = "query q($slug: String, $seen: I64) { update Task set { owner: actor(), epoch: $seen + 1 } where slug = $slug if epoch = $seen }",
  increment = "query q($slug: String) { update Task set { epoch: epoch + 1 } where slug = $slug if epoch >= 0 }",
  scan = "query q($slug: String) { match { $t: Task $t.epoch > 0 } return { count($t) as claimed } }",
}
local token = os.getenv("BENCH_TOKEN") or "bench"
local work, first_row, rows
local sent = -1 -- wrk makes one request that it only looks at

function init(arguments)
  work, first_row, rows = arguments[1], tonumber(arguments[2]), tonumber(arguments[3])
end

local function post(route, kind, row, more)
  local source = kind and '"query":"' .. sources[kind] .. '",' or ""
  local body = "{" .. source .. '"params":{"slug":"' .. first_row + row .. '"' .. more .. "}}"
  return "POST /graphs/default/" .. route .. " HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer " .. token .. "\r\n"
    .. "Content-Type: application/json\r\nContent-Length: " .. #body .. "\r\n\r\n" .. body
end

function request()
  local n = sent
  sent = sent + 1
  if work == "claim" then
    return post("mutate", "claim", n % rows, ',"seen":' .. math.floor(n / rows))
  elseif work == "stored_claim" then
    return post("queries/claim", nil, n % rows, ',"seen":' .. math.floor(n / rows))
  elseif work == "mixed" and n % 1000 == 0 then
    return post("query", "scan", 0, "")
  elseif work == "mixed" and n % 4 == 0 then
    return post("mutate", "increment", math.random(rows) - 1, "")
  end
  return post("query", "look_up", math.random(rows) - 1, "")
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format("%d %d %d %d %d %d\n", summary.requests, summary.duration, errors.status,
    errors.connect + errors.read + errors.write + errors.timeout, latency:percentile(50), latency:percentile(99)))
end
