# A hash table of Arrow's text. Arrow has one, but builds it anew for each look-up, and keeps its hashes to itself.
#
# Text i is data[offsets[i]:offsets[i + 1]]. The table has a power of two of `slots`, each -1 or a code, and at least
# twice as many as codes. For each code, `hashes` holds its hash and `firsts` the first text that has it.

from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp


cdef inline uint64_t scramble(uint64_t word) noexcept nogil:
    """One to one, with every bit of the word bearing on both ends of the result."""
    word = (word ^ word >> 32) * 0x9E3779B97F4A7C15ULL
    word = (word ^ word >> 29) * 0xD6E8FEB86659FD93ULL
    return word ^ word >> 32


cdef inline uint64_t hash_text(const uint8_t* text, int64_t size) noexcept nogil:
    """Zero for no text. Two texts of one size, of up to 8 bytes, never share a hash."""
    cdef uint64_t word = 0, state = <uint64_t>size * 0xA0761D6478BD642FULL
    cdef uint32_t head, tail
    cdef int64_t at = 0
    if size > 8:
        while at + 8 < size:
            memcpy(&word, text + at, 8)
            state = scramble(state ^ word)
            at += 8
        memcpy(&word, text + size - 8, 8)
    elif size >= 4:
        memcpy(&head, text, 4)
        memcpy(&tail, text + size - 4, 4)
        word = <uint64_t>tail << 32 | head
    elif size:
        word = text[0] | text[size >> 1] << 8 | text[size - 1] << 16
    return scramble(state ^ word)


cdef struct TextTable:
    const int64_t* offsets
    const uint8_t* data
    const int32_t* slots
    const uint64_t* hashes
    const int64_t* firsts
    uint64_t last_slot


cdef inline uint64_t slot_of(const TextTable* table, const uint8_t* text, int64_t size, uint64_t hashed) noexcept nogil:
    """The slot that holds this text's code, or the empty one where it belongs."""
    cdef uint64_t slot = hashed & table.last_slot
    cdef const int64_t* ends
    while table.slots[slot] >= 0:
        if table.hashes[table.slots[slot]] == hashed:
            ends = table.offsets + table.firsts[table.slots[slot]]
            if ends[1] - ends[0] == size and (size <= 8 or not memcmp(table.data + ends[0], text, size)):
                break
        slot = (slot + 1) & table.last_slot
    return slot


def hash_texts(const int64_t[::1] offsets, const uint8_t[::1] data, uint64_t[::1] out):
    cdef Py_ssize_t i
    with nogil:
        for i in range(out.shape[0]):
            out[i] = hash_text(&data[0] + offsets[i], offsets[i + 1] - offsets[i])


def index_texts(
    const int64_t[::1] offsets, const uint8_t[::1] data,
    int32_t[::1] slots, uint64_t[::1] hashes, int64_t[::1] firsts, int32_t[::1] codes,
):
    """Fill an empty table and each text's code. Returns how many codes there are, or -1 if `firsts` is too short."""
    cdef TextTable table = TextTable(&offsets[0], &data[0], &slots[0], &hashes[0], &firsts[0], slots.shape[0] - 1)
    cdef Py_ssize_t i, count = 0
    cdef int64_t size
    cdef uint64_t hashed, slot
    with nogil:
        for i in range(codes.shape[0]):
            size = offsets[i + 1] - offsets[i]
            hashed = hash_text(table.data + offsets[i], size)
            slot = slot_of(&table, table.data + offsets[i], size, hashed)
            if slots[slot] < 0:
                if count == firsts.shape[0]:
                    count = -1
                    break
                slots[slot], hashes[count], firsts[count] = count, hashed, i
                count += 1
            codes[i] = slots[slot]
    return count


def find_texts(
    const int64_t[::1] offsets, const uint8_t[::1] data,
    const int32_t[::1] slots, const uint64_t[::1] hashes, const int64_t[::1] firsts,
    const int64_t[::1] sought_offsets, const uint8_t[::1] sought_data, int32_t[::1] codes,
):
    """The code of each sought text in a filled table, or -1."""
    cdef TextTable table = TextTable(&offsets[0], &data[0], &slots[0], &hashes[0], &firsts[0], slots.shape[0] - 1)
    cdef Py_ssize_t i
    cdef int64_t size
    cdef const uint8_t* text
    with nogil:
        for i in range(codes.shape[0]):
            text, size = &sought_data[0] + sought_offsets[i], sought_offsets[i + 1] - sought_offsets[i]
            codes[i] = slots[slot_of(&table, text, size, hash_text(text, size))]
