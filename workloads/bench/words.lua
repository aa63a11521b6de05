-- For the Lua interpreter: makes up a text, then counts and ranks its words, with strings, tables, closures and
-- garbage. It takes a size and prints a checksum, as the C programs do.

local WORDS = 500
local SYLLABLES = { "ka", "lo", "mi", "ne", "pu", "ra", "si", "to" }

local state = 1
local function random_below(limit)
    state = (state * 48271) % 0x7fffffff
    return state % limit
end

local function random_text()
    local words = {}
    for i = 1, WORDS do
        local word = ""
        for _ = 0, random_below(3) do
            word = word .. SYLLABLES[1 + random_below(#SYLLABLES)]
        end
        words[i] = word
    end
    return table.concat(words, " ")
end

local function ranking(text)
    local by_word, ranked = {}, {}
    for word in text:gmatch("%a+") do
        local entry = by_word[word]
        if not entry then
            entry = { word = word, count = 0 }
            by_word[word] = entry
            ranked[#ranked + 1] = entry
        end
        entry.count = entry.count + 1
    end
    table.sort(ranked, function(a, b)
        if a.count ~= b.count then
            return a.count > b.count
        end
        return a.word < b.word
    end)
    return ranked
end

local checksum = 0
for _ = 1, tonumber(arg[1] or 100) do
    local counted = 0
    for _, entry in ipairs(ranking(random_text())) do
        counted = counted + entry.count
        checksum = (checksum * 31 + entry.count * entry.word:byte()) & 0xffffffff
    end
    assert(counted == WORDS, "every word is counted once")
end
print(("%08x"):format(checksum))
