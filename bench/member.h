#ifndef TROUPE_BENCH_MEMBER_H_
#define TROUPE_BENCH_MEMBER_H_

#include <functional>
#include <memory>
#include <string>

#include "troupe/node/node.h"

namespace troupe::bench {

// One node of three, with default settings. Each runs in a process of its own.
class Member {
 public:
  static constexpr int kNodes = 3;
  using Deploy = std::function<void(Config&, Types&)>;

  // With no `seed`, it founds the cluster. It does not wait for the others.
  Member(const std::string& seed, const Deploy& deploy);
  ~Member();

  Node* operator->() const { return node_.get(); }
  // Waits until all three are up, as this one sees it.
  void AwaitWhole() const;

 private:
  const std::string data_dir_;
  std::unique_ptr<Node> node_;
};

}  // namespace troupe::bench

#endif  // TROUPE_BENCH_MEMBER_H_
