#include "unwind/code_analysis.h"

#include <elf.h>

#include <algorithm>
#include <deque>
#include <optional>
#include <utility>

#include "base/interner.h"
#include "elf/byte_reader.h"
#include "unwind/arm64_code.h"
#include "unwind/frame_state.h"
#include "unwind/instruction.h"

namespace tracelet {
namespace {

using namespace std::string_view_literals;

Flow flow_of(const Instruction& instruction) {
  const uint16_t opcode = instruction.opcode;
  if (opcode == 0xe8 || (opcode == 0xff && instruction.reg == 2)) return Flow::call;
  if (opcode == 0xe9 || opcode == 0xeb) return Flow::jump;
  if (opcode == 0xff && instruction.reg == 4) return Flow::indirect_jump;
  if ((opcode & ~15) == 0x70 || (opcode & ~15) == 0x180 || (opcode & ~3) == 0xe0)
    return Flow::branch;
  if ((opcode | 1) == 0xc3 || opcode == 0xf4 || opcode == 0xcc || opcode == 0x10b)
    return Flow::stop;
  return opcode == 0x90 || opcode == 0x11f ? Flow::padding : Flow::next;
}

// A push of a register, endbr64, or a subtraction from the stack pointer.
bool opens_frame(const Instruction& instruction) {
  const uint16_t opcode = instruction.opcode;
  const bool makes_room = (opcode | 2) == 0x83 && instruction.reg == 5 && instruction.is_wide &&
                          instruction.rm_is_register && instruction.rm == 4 &&
                          instruction.immediate > 0;
  return (opcode & ~7) == 0x50 || opcode == 0x11e || makes_room;
}

// What Analysis needs of an architecture.
struct X86 {
  using Code = Instruction;
  using State = FrameState;

  // "mov rax, SYS_rt_sigreturn; syscall", to which a signal handler returns.
  static constexpr std::string_view kSignalReturn = "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"sv;
  // The stack pointer is at the kernel's ucontext there.
  static constexpr unwind_rule kSignalRule{.cfa_offset = 160,
                                           .cfa_register = UNWIND_SP,
                                           .kind = RULE_SIGNAL,
                                           .return_address = {168, UNWIND_SP, UNWIND_SAVED},
                                           .bp = {120, UNWIND_SP, UNWIND_SAVED},
                                           .bx = {128, UNWIND_SP, UNWIND_SAVED}};
  // Whether what opens a frame is also common within a function.
  static constexpr bool kPushesArguments = true;

  static std::pair<Code, ControlFlow> decode(std::string_view code) {
    const std::optional<Instruction> instruction = decode_instruction(code);
    if (!instruction) return {};
    const uint16_t opcode = instruction->opcode;
    ControlFlow control{instruction->size_bytes, flow_of(*instruction), opens_frame(*instruction)};
    if (opcode == 0xe8 || control.flow == Flow::branch || control.flow == Flow::jump)
      control.distance = static_cast<int32_t>(instruction->immediate);
    return {*instruction, control};
  }
};

struct Arm64 {
  using Code = uint32_t;
  using State = Arm64Frame;

  // "mov x8, #SYS_rt_sigreturn; svc #0"
  static constexpr std::string_view kSignalReturn = "\x68\x11\x80\xd2\x01\x00\x00\xd4"sv;
  // The stack pointer is at a siginfo and a ucontext, whose x0 is 312 bytes in.
  static constexpr unwind_rule kSignalRule{.cfa_offset = 560,
                                           .cfa_register = UNWIND_SP,
                                           .kind = RULE_SIGNAL,
                                           .return_address = {568, UNWIND_SP, UNWIND_SAVED},
                                           .bp = {544, UNWIND_SP, UNWIND_SAVED},
                                           .bx = {552, UNWIND_SP, UNWIND_SAVED}};
  static constexpr bool kPushesArguments = false;

  static std::pair<Code, ControlFlow> decode(std::string_view code) {
    const auto instruction = ByteReader(code).read<uint32_t>();
    return {instruction, arm64_flow(instruction)};
  }
};

// Follows the flow of control from each function's start, and gives each instruction the state of
// the first path that reaches it: a compiler makes all paths agree.
template <typename Machine>
class Analysis {
 public:
  Analysis(std::string_view code, std::span<const uint32_t> function_offsets) : code_(code) {
    decode();
    for (const uint32_t offset : function_offsets) start_function(offset);
    for (const Line& line : lines_) {
      if (line.flow == Flow::call && line.distance) start_function(line.end() + *line.distance);
    }
    find_functions_after_calls();
    follow_paths();
    follow_unreached();
  }

  std::vector<InferredRule> rules() const {
    std::vector<InferredRule> rules;
    const auto add = [&rules](uint32_t offset, const unwind_rule& rule) {
      while (!rules.empty() && rules.back().offset >= offset) rules.pop_back();
      if (rules.empty() || !Bytewise()(rules.back().rule, rule)) rules.push_back({offset, rule});
    };
    add(0, {.kind = RULE_NO_CFI});
    int64_t signal_end = 0;
    for (const Line& line : lines_) {
      if (code_.substr(line.offset).starts_with(Machine::kSignalReturn)) {
        // A caller is looked up by the byte before its return address.
        add(std::max(line.offset, 1U) - 1, Machine::kSignalRule);
        signal_end = line.offset + std::ssize(Machine::kSignalReturn);
      } else if (line.state && line.offset >= signal_end) {
        add(line.offset, line.state->rule());
      }
    }
    return rules;
  }

 private:
  using State = typename Machine::State;
  struct Line : ControlFlow {
    uint32_t offset = 0;
    typename Machine::Code instruction{};
    bool starts_function = false;
    std::optional<State> state;

    int64_t end() const { return offset + size_bytes; }
  };
  struct Path {
    size_t line;
    State state;
  };

  void decode() {
    for (uint32_t offset = 0; offset < code_.size();) {
      const auto [instruction, control] = Machine::decode(code_.substr(offset));
      lines_.push_back({control, offset, instruction});
      offset += control.size_bytes;
    }
  }

  std::optional<size_t> line_at(int64_t offset) const {
    const auto line = std::ranges::lower_bound(lines_, offset, {},
                                               [](const Line& at) { return int64_t{at.offset}; });
    if (line == lines_.end() || line->offset != offset) return std::nullopt;
    return line - lines_.begin();
  }

  void start_function(int64_t offset) {
    const std::optional<size_t> line = line_at(offset);
    if (line && !std::exchange(lines_[*line].starts_function, true)) paths_.push_front({*line, {}});
  }

  // Functions that are only called through pointers. After a call that never returns, one would
  // otherwise be taken for more of the function before it.
  void find_functions_after_calls() {
    Flow before_padding = Flow::stop;
    for (size_t at = 1; at < lines_.size(); ++at) {
      const bool is_padded = lines_[at - 1].flow == Flow::padding;
      if (!is_padded) before_padding = lines_[at - 1].flow;
      if (before_padding == Flow::call && lines_[at].opens_frame &&
          (is_padded || !Machine::kPushesArguments)) {
        start_function(lines_[at].offset);
      }
    }
  }

  // What follows a call is tried last, since the callee may never return.
  void follow_paths() {
    while (!paths_.empty()) {
      Path path = paths_.front();
      paths_.pop_front();
      if (path.line >= lines_.size() || lines_[path.line].state) continue;
      Line& line = lines_[path.line];
      if (line.starts_function) path.state = {};
      line.state = path.state;
      path.state.execute(line.instruction);
      if (line.flow != Flow::call && line.distance) {
        if (const auto target = line_at(line.end() + *line.distance))
          paths_.push_front({*target, path.state});
      }
      if (line.flow == Flow::call) paths_.push_back({path.line + 1, path.state});
      if (line.flow == Flow::next || line.flow == Flow::padding || line.flow == Flow::branch) {
        paths_.push_front({path.line + 1, path.state});
      }
    }
  }

  // Code that nothing leads to is a case of the last switch, or a function known only to a table.
  void follow_unreached() {
    State at_switch;
    for (size_t at = 0; at < lines_.size(); ++at) {
      Line& line = lines_[at];
      if (!line.state && line.flow != Flow::padding) {
        line.starts_function = line.opens_frame;
        paths_.push_front({at, at_switch});
        follow_paths();
      }
      if (line.starts_function) at_switch = {};
      if (line.flow == Flow::indirect_jump && line.state && line.state->is_in_body())
        at_switch = *line.state;
    }
  }

  std::string_view code_;
  std::vector<Line> lines_;
  std::deque<Path> paths_;
};

}  // namespace

std::vector<InferredRule> infer_rules(uint16_t machine, std::string_view code,
                                      std::span<const uint32_t> function_offsets) {
  return machine == EM_AARCH64 ? Analysis<Arm64>(code, function_offsets).rules()
                               : Analysis<X86>(code, function_offsets).rules();
}

}  // namespace tracelet
