// Reads the entries of a lexicon.
#pragma once

#include <midad/params.hpp>

namespace midad {

/// Reads one entry from each line, or one column of a table. The entries are normalised as labels are, sorted and
/// unique. Throws if there is none, or if the column is ambiguous.
std::vector<std::u32string> read_lexicon(const File& file);

}  // namespace midad
