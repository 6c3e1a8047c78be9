#ifndef TROUPE_PERSISTENCE_REDIS_SRC_SCRIPTS_H_
#define TROUPE_PERSISTENCE_REDIS_SRC_SCRIPTS_H_

// The Lua that runs inside Redis. A stream is known by the key of its events,
// troupe:e:LENGTH:TYPE:ID, and NAME below is what follows "troupe:e:".
//
//   troupe:meta     hash: layout, identity, commits, offset (of tags)
//   troupe:upsets   number, which connections WATCH
//   troupe:writers  hash: stream -> connection .. epoch .. fence, of its last
//                   event
//   troupe:fences   hash: name -> epoch
//   troupe:heads    hash: stream -> highest sequence number, which may lag
//   troupe:trimmed  hash: stream -> how many of its first events are deleted
//   troupe:largest  hash: stream -> size of its largest event, if over 1 KiB
//   troupe:streams  list: streams, in the order of their first events
//   troupe:types    set
//   troupe:e:NAME   list: events
//   troupe:s:NAME   sorted by sequence: sequence .. snapshot
//   troupe:k:NAME   sorted bytewise: keys of entries
//   troupe:v:NAME   hash: key -> entry
//   troupe:g:NAME   sorted by sequence: sequence .. tag
//   troupe:t:TAG    sorted by offset: sequence .. stream
//
// Numbers inside strings are big-endian, and a sequence number has 8 bytes.

#include <string_view>

namespace troupe::redis {

inline constexpr std::string_view kLayout = "1";
inline constexpr std::string_view kStreamPrefix = "troupe:e:";

// Takes the layout and an identity for an empty store. Gives the layout.
inline constexpr std::string_view kSetUpScript = R"lua(
if redis.call('HEXISTS', 'troupe:meta', 'identity') == 0 then
  redis.call('HSET', 'troupe:meta', 'layout', ARGV[1], 'identity', ARGV[2])
  redis.call('INCR', 'troupe:upsets')
end
return redis.call('HGET', 'troupe:meta', 'layout')
)lua";

inline constexpr std::string_view kClaimScript = R"lua(
local epochs = {}
redis.call('INCR', 'troupe:upsets')
for i, name in ipairs(ARGV) do
  epochs[i] = redis.call('HINCRBY', 'troupe:fences', name, 1)
end
return epochs
)lua";

// All of a batch but its sequels. Takes the mark that was seen, the numbers
// below in one string, the connection's token, and then
//   for each fence:  its name             | epoch
//   for each write:  its stream
//   for each write:  its events           | fence, events, expected or -1
//   for each change: its key, its bytes   | kind, write, sequence
// Gives the mark and, unless that is wrong or the batch is stale, the upsets
// and a WriteVerdict digit for each write. A script is never rolled back, so no
// write comes before a check that could refuse it.
//
// A list cannot refuse a sequel whose place is taken. So it is also an upset to
// add events to a stream whose last writer, another, may still hold its fence.
inline constexpr std::string_view kCommitScript = R"lua(
local call, decode, args, numbers = redis.call, struct.unpack, ARGV, ARGV[3]

local mark = call('HMGET', 'troupe:meta', 'identity', 'commits')
local identity, commits = mark[1] or '', tonumber(mark[2]) or 0
local upsets = tonumber(call('GET', 'troupe:upsets')) or 0
local known_upsets, fence_count, write_count, change_count, at =
    decode('>i8i4i4i4', numbers)
if args[1] ~= '' and (args[1] ~= identity or commits < tonumber(args[2])) or
   known_upsets >= 0 and known_upsets ~= upsets then
  return {identity, commits}
end

-- unpack() fails at about 8,000 values.
local function fields(key, first, count)
  local values = {}
  for from = 0, count - 1, 4000 do
    local some = call('HMGET', key, unpack(args, first + from,
                      first + math.min(from + 4000, count) - 1))
    if count <= 4000 then return some end
    for i = 1, #some do values[from + i] = some[i] end
  end
  return values
end
local function call_with(command, key, values, first, last)
  for from = first, last, 4000 do
    call(command, key, unpack(values, from, math.min(from + 3999, last)))
  end
end

local token = args[4]
local live = fields('troupe:fences', 5, fence_count)
local stamps = {[0] = token}
for i = 1, fence_count do
  local epoch
  epoch, at = decode('>i8', numbers, at)
  live[i] = tonumber(live[i]) == epoch
  stamps[i] = token .. struct.pack('>i8', epoch) .. args[4 + i]
end
live[0] = true
local function is_rival(last, stamp)
  local outdated = #stamp > #token and
      string.sub(last, #token + 9) == string.sub(stamp, #token + 9) and
      string.sub(last, #token + 1) ~= string.sub(stamp, #token + 1)
  return not outdated and string.sub(last, 1, #token) ~= token
end

local streams = 4 + fence_count
local heads = fields('troupe:heads', streams + 1, write_count)
local trims = fields('troupe:trimmed', streams + 1, write_count)
local writers = fields('troupe:writers', streams + 1, write_count)

-- The first write, and so the one that a full server refuses.
commits = call('HINCRBY', 'troupe:meta', 'commits', '1')

local arg = streams + write_count + 1
local verdicts, moved, fresh = {}, {}, {}
for i = 1, write_count do
  local fence, count, expected
  fence, count, expected, at = decode('>i4i4i8', numbers, at)
  local stream = args[streams + i]
  trims[i] = tonumber(trims[i] or 0)
  local highest = math.max(heads[i] or 0, trims[i] + call('LLEN', stream))
  if not live[fence] then
    verdicts[i] = '1'
  elseif expected ~= highest and expected >= 0 then
    verdicts[i] = '2'
  else
    verdicts[i] = '0'
    heads[i] = highest + count
    if heads[i] > 0 then
      moved[#moved + 1] = stream
      moved[#moved + 1] = string.format('%d', heads[i])
    end
    if count > 0 then
      call_with('RPUSH', stream, args, arg, arg + count - 1)
      if writers[i] ~= stamps[fence] then
        call('HSET', 'troupe:writers', stream, stamps[fence])
        if writers[i] and is_rival(writers[i], stamps[fence]) then
          upsets = call('INCR', 'troupe:upsets')
        end
      end
      for event = arg, arg + count - 1 do
        local size = #args[event]
        if size > 1024 and
           size > tonumber(call('HGET', 'troupe:largest', stream) or 0) then
          call('HSET', 'troupe:largest', stream, size)
        end
      end
      if highest == 0 then fresh[#fresh + 1] = stream end
    end
  end
  arg = arg + count
end
call_with('HSET', 'troupe:heads', moved, 1, #moved)

call_with('RPUSH', 'troupe:streams', fresh, 1, #fresh)
for i, stream in ipairs(fresh) do
  local length, start = string.match(stream, '^troupe:e:(%d+):()')
  fresh[i] = string.sub(stream, start, start + length - 1)
end
call_with('SADD', 'troupe:types', fresh, 1, #fresh)

for _ = 1, change_count do
  local kind, write, sequence
  kind, write, sequence, at = decode('>i4i4i8', numbers, at)
  local key, bytes = args[arg], args[arg + 1]
  arg = arg + 2
  if verdicts[write] == '0' then
    local stream = args[streams + write]
    local name = string.sub(stream, 10)
    if kind == 1 then
      local packed = struct.pack('>i8', sequence)
      local offset = call('HINCRBY', 'troupe:meta', 'offset', 1)
      call('ZADD', 'troupe:t:' .. key, offset, packed .. stream)
      call('ZADD', 'troupe:g:' .. name, sequence, packed .. key)
    elseif kind == 2 then
      call('ZREMRANGEBYSCORE', 'troupe:s:' .. name, sequence, sequence)
      call('ZADD', 'troupe:s:' .. name, sequence,
           struct.pack('>i8', sequence) .. bytes)
    elseif kind == 3 then
      local through = math.min(sequence, heads[write])
      if through > trims[write] then
        upsets = call('INCR', 'troupe:upsets')
        call('LTRIM', stream, through - trims[write], -1)
        call('HSET', 'troupe:trimmed', stream, through)
        local tags = 'troupe:g:' .. name
        for _, tag in ipairs(call('ZRANGEBYSCORE', tags, 0, through)) do
          call('ZREM', 'troupe:t:' .. string.sub(tag, 9),
               string.sub(tag, 1, 8) .. stream)
        end
        call('ZREMRANGEBYSCORE', tags, 0, through)
      end
    elseif kind == 4 then
      call('ZREMRANGEBYSCORE', 'troupe:s:' .. name, 0, sequence)
    elseif kind == 5 then
      call('ZADD', 'troupe:k:' .. name, 0, key)
      call('HSET', 'troupe:v:' .. name, key, bytes)
    else
      call('ZREM', 'troupe:k:' .. name, key)
      call('HDEL', 'troupe:v:' .. name, key)
    end
  end
end
return {identity, commits, upsets, table.concat(verdicts)}
)lua";

// All of a read but its events, which are far cheaper to fetch outside Lua.
// Takes the bytes that a read's entries may have and, for each read, its
// stream, snapshot_through, first_key and max_entries. Gives for each
// {highest, trimmed, largest, snapshot, key, entry, key, entry...}.
inline constexpr std::string_view kSurveyScript = R"lua(
local call, results = redis.call, {}
for arg = 2, #ARGV, 4 do
  local stream = ARGV[arg]
  local name = string.sub(stream, 10)
  local trimmed = call('HGET', 'troupe:trimmed', stream) or 0
  local highest = math.max(call('HGET', 'troupe:heads', stream) or 0,
                           trimmed + call('LLEN', stream))
  local result = {highest, trimmed, call('HGET', 'troupe:largest', stream) or 0,
                  ''}
  if ARGV[arg + 1] ~= '0' then
    result[4] = call('ZREVRANGEBYSCORE', 'troupe:s:' .. name, ARGV[arg + 1],
                     '0', 'LIMIT', '0', '1')[1] or ''
  end
  if ARGV[arg + 3] ~= '0' then
    local room = tonumber(ARGV[1])
    for _, key in ipairs(call('ZRANGEBYLEX', 'troupe:k:' .. name,
        '[' .. ARGV[arg + 2], '+', 'LIMIT', '0', ARGV[arg + 3])) do
      local entry = call('HGET', 'troupe:v:' .. name, key) or ''
      result[#result + 1] = key
      result[#result + 1] = entry
      room = room - #entry
      if room < 0 then break end
    end
  end
  results[#results + 1] = result
end
return results
)lua";

// Takes a tag, an offset, and the most items and bytes. Gives for each item its
// offset, sequence .. stream, and its event.
inline constexpr std::string_view kTagScript = R"lua(
local call, results, room = redis.call, {}, tonumber(ARGV[4])
local found = call('ZRANGEBYSCORE', 'troupe:t:' .. ARGV[1], '(' .. ARGV[2],
                   '+inf', 'WITHSCORES', 'LIMIT', '0', ARGV[3])
for i = 1, #found, 2 do
  local stream = string.sub(found[i], 9)
  local trimmed = call('HGET', 'troupe:trimmed', stream) or 0
  local index = struct.unpack('>i8', found[i]) - trimmed - 1
  local event = call('LINDEX', stream, index) or ''
  results[#results + 1] = {tonumber(found[i + 1]), found[i], event}
  room = room - #event
  if room < 0 then break end
end
return results
)lua";

}  // namespace troupe::redis

#endif  // TROUPE_PERSISTENCE_REDIS_SRC_SCRIPTS_H_
