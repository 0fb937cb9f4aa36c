#include "base/sequence_ranks.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace tracelet {
namespace {

TEST(SequenceRanks, AgreeWithAnOrderedMap) {
  std::mt19937 random(1);
  for (const size_t number_count : {1U, 2U, 255U, 256U, 70'000U, UINT32_MAX}) {
    std::vector<std::vector<uint32_t>> sequences(500);
    std::map<std::vector<uint32_t>, uint32_t> expected;
    for (std::vector<uint32_t>& sequence : sequences) {
      while (random() % 10 != 0) sequence.push_back(random() % 8 == 0 ? number_count - 1 : 0);
      expected[sequence] = 0;
    }
    uint32_t next = 0;
    for (auto& [sequence, rank] : expected) rank = next++;
    const std::vector<std::span<const uint32_t>> spans(sequences.begin(), sequences.end());
    const std::vector<uint32_t> ranks = sequence_ranks(spans, number_count);
    for (size_t index = 0; index < sequences.size(); ++index)
      ASSERT_EQ(ranks[index], expected[sequences[index]]);
  }
}

}  // namespace
}  // namespace tracelet
