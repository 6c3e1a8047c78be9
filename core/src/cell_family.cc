// Names, children and watchers.
#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/src/cell.h"
#include "core/src/cell_extras.h"
#include "core/src/runtime.h"
#include "troupe/core/check.h"

namespace troupe::internal {
namespace {

constexpr int kLetters = 26;
// Past this many, children are looked up in an index.
constexpr int kMostChildrenScanned = 32;

// $a to $z, then $aa.
std::string GeneratedName(uint64_t ordinal) {
  std::string name;
  for (uint64_t rest = ordinal + 1; rest > 0; rest = (rest - 1) / kLetters) {
    name += static_cast<char>('a' + (rest - 1) % kLetters);
  }
  name += '$';
  std::ranges::reverse(name);
  return name;
}

uintptr_t CopyName(std::string_view name) {
  char* copy = new char[name.size() + 1]();
  name.copy(copy, name.size());
  return reinterpret_cast<uintptr_t>(copy);
}

AnonymousChildren* IndexIn(const CellExtras* extras) {
  return extras != nullptr ? extras->anonymous_children.get() : nullptr;
}

// Whether the cell will need them after it has started.
bool MattersLater(const ActorOptions& options) {
  return options.dispatcher == kPinned || options.mailbox.capacity > 0 ||
         options.mailbox.priority || options.supervision ||
         options.restart_on_stop || options.stash_capacity > 0;
}

}  // namespace

Cell::Cell(Dispatcher& dispatcher, Cell* parent, Props props, Host* host)
    : Recipient(Kind::kActor, /*refs=*/2),
      dispatcher_(dispatcher),
      parent_(parent),
      factory_(std::move(props.factory_)),
      host_(host) {
  if (IsGuardian()) {
    runtime().Retain();
  } else {
    stripe_ = runtime().Pin();
  }
  if (props.options_ && MattersLater(*props.options_)) {
    if (props.options_->mailbox.capacity > 0) load_ = kClosely;
    extras().options = std::move(props.options_);
  }
}

Cell::~Cell() {
  if (named()) delete[] given_name().data();
  delete extras_if_any();
  const bool pinned = !IsGuardian();
  Runtime& home = runtime();
  ReleaseParent();
  pinned ? home.Unpin(stripe_) : home.Release();
}

// A loop, because the last reference to a leaf may free a line of any length.
[[gnu::always_inline]] inline void Cell::ReleaseParent() {
  constinit thread_local Cell** handed_up = nullptr;
  if (handed_up != nullptr && *handed_up == nullptr) {
    *handed_up = parent_;
    return;
  }
  Cell* next = parent_;
  Cell** const outer = std::exchange(handed_up, &next);
  while (next != nullptr) std::exchange(next, nullptr)->Release();
  handed_up = outer;
}

Cell* Cell::StartRoot(Dispatcher& dispatcher, Props props) {
  auto* root = new Cell(dispatcher, nullptr, std::move(props), nullptr);
  dispatcher.Queue(root);
  return root;
}

Cell& Cell::Of(const AnyRef& local_actor) {
  TROUPE_CHECK(local_actor && local_actor.recipient()->kind() == Kind::kActor);
  return static_cast<Cell&>(*local_actor.recipient());
}

ActorSystem* Cell::System() const { return &runtime().system(); }

CellExtras& Cell::extras() {
  CellExtras* present = extras_if_any();
  if (present != nullptr) return *present;
  auto made = std::make_unique<CellExtras>();
  return extras_.compare_exchange_strong(present, made.get()) ? *made.release()
                                                              : *present;
}

const ActorOptions& Cell::options() const {
  const CellExtras* more = extras_if_any();
  return more != nullptr && more->options ? *more->options : DefaultOptions();
}

bool Cell::IsRouter() const {
  const CellExtras* more = extras_if_any();
  return more != nullptr && more->router;
}

std::string Cell::Name() const {
  return named() ? std::string(given_name()) : GeneratedName(name_ / 2);
}

std::string Cell::Path() const {
  std::vector<const Cell*> line;
  for (const Cell* cell = this; cell->parent_ != nullptr; cell = cell->parent_)
    line.push_back(cell);
  std::string path;
  for (auto cell = line.rbegin(); cell != line.rend(); ++cell)
    absl::StrAppend(&path, "/", (*cell)->Name());
  return path.empty() ? "/" : path;
}

[[gnu::flatten]] absl::StatusOr<AnyRef> Cell::SpawnChild(Props props,
                                                         std::string_view name,
                                                         Host* host) {
  if (!name.empty()) {
    if (absl::Status valid = CheckActorName(name); !valid.ok()) return valid;
  }
  if (host != nullptr) {
    if (props.options_ &&
        (props.options_->router || !props.options_->node.empty())) {
      return absl::InvalidArgumentError(
          "a hosted actor can have no router and no node");
    }
  } else if (Deployer& deployer = runtime().deployer();
             props.options_ || deployer.has_deployments()) {
    return deployer.Spawn(*this, std::move(props), name);
  }
  return AddChild(std::move(props), name, host);
}

absl::StatusOr<AnyRef> Cell::AddChild(Props&& props, std::string_view name,
                                      Host* host, Router* router) {
  Dispatcher* dispatcher = &runtime().shared_pool();
  if (props.options_) {
    const absl::StatusOr<Dispatcher*> chosen =
        runtime().TakeDispatcher(props.options_->dispatcher);
    if (!chosen.ok()) return chosen.status();
    dispatcher = *chosen;
  }
  this_thread.running() == this ? void(Lend()) : Retain();
  auto* child = new Cell(*dispatcher, this, std::move(props), host);
  if (!name.empty()) child->name_ = CopyName(name);
  if (router != nullptr) {
    child->extras().router.reset(router);
    child->load_ = kRouting;
  }

  bool sterile = false;
  bool adopted = false;
  {
    Lock lock(lock_);
    sterile = sterile_;
    adopted = !sterile &&
              (name.empty() || extras().named_children.insert(child).second);
    if (adopted) {
      if (name.empty()) {
        child->name_ = 2 * next_ordinal_++ + 1;
        if (auto* index = IndexIn(extras_if_any()))
          index->emplace(child->name_, child);
      }
      child->sibling_link_ = &first_child_;
      child->next_sibling_ = std::exchange(first_child_, child);
      if (child->next_sibling_ != nullptr)
        child->next_sibling_->sibling_link_ = &child->next_sibling_;
    }
  }
  if (adopted) {
    if (router != nullptr) [[unlikely]]
      return child->StartRouter();
    dispatcher->Queue(child, /*is_new=*/true);
    return AnyRef(RefPtr<Recipient>::Adopt(child));
  }
  absl::Status refusal =
      sterile ? absl::UnavailableError(absl::StrCat(Path(), " is stopping"))
              : absl::AlreadyExistsError(absl::StrCat(
                    "there is already an actor at ", child->Path()));
  if (child->options().dispatcher == kPinned)
    runtime().ReturnPinned(*dispatcher);
  delete child;
  return refusal;
}

// Takes over the spawner's reference.
[[gnu::noinline]] absl::StatusOr<AnyRef> Cell::StartRouter() {
  AnyRef ref(RefPtr<Recipient>::Adopt(this));
  const absl::Status started = extras().router->Start(*this);
  dispatcher_.Queue(this, /*is_new=*/true);
  if (started.ok()) return ref;
  Stop();
  return started;
}

AnyRef Cell::Child(std::string_view name) {
  Lock lock(lock_);
  if (name.starts_with('$')) {
    uint64_t rank = 0;
    for (const char letter : name.substr(1))
      rank = rank * kLetters + (letter - 'a' + 1);
    if (GeneratedName(rank - 1) != name) return AnyRef();
    if (Cell* child = AnonymousChild(2 * rank - 1)) return child->self();
  } else if (const CellExtras* more = extras_if_any()) {
    const auto found = more->named_children.find(name);
    if (found != more->named_children.end()) return (*found)->self();
  }
  return AnyRef();
}

Cell* Cell::AnonymousChild(uintptr_t name) {
  if (const auto* index = IndexIn(extras_if_any())) {
    const auto found = index->find(name);
    return found != index->end() ? found->second : nullptr;
  }
  Cell* child = first_child_;
  for (int i = 0; i < kMostChildrenScanned; ++i, child = child->next_sibling_) {
    if (child == nullptr || child->name_ == name) return child;
  }
  auto& index = extras().anonymous_children;
  index = std::make_unique<AnonymousChildren>();
  for (child = first_child_; child != nullptr; child = child->next_sibling_) {
    if (!child->named()) index->emplace(child->name_, child);
  }
  return AnonymousChild(name);
}

std::vector<AnyRef> Cell::Children() {
  std::vector<AnyRef> children;
  {
    Lock lock(lock_);
    for (Cell* child = first_child_; child != nullptr;
         child = child->next_sibling_)
      children.push_back(child->self());
  }
  std::ranges::reverse(children);
  return children;
}

std::vector<AnyRef> Cell::ChildrenAfter(const std::vector<AnyRef>& previous,
                                        size_t most) {
  std::vector<AnyRef> children;
  Lock lock(lock_);
  Cell* child = previous.empty() ? first_child_ : nullptr;
  for (const AnyRef& seen : previous) {
    if (Of(seen).sibling_link_ != nullptr) child = Of(seen).next_sibling_;
  }
  for (; child != nullptr && children.size() < most;
       child = child->next_sibling_)
    children.push_back(child->self());
  return children;
}

void Cell::Stop() {
  if (parent_ != nullptr) {
    Lock lock(parent_->lock_);
    if (sibling_link_ == nullptr || std::exchange(doomed_, true)) return;
    ++parent_->doomed_children_;
  }
  Signal([](Cell& self) { self.ObeyStop(); });
}

void Cell::StopChildren() {
  for (const AnyRef& child : Children()) {
    Unwatch(child);
    child.Stop();
  }
}

bool Cell::ForbidChildren() {
  Lock lock(lock_);
  sterile_ = true;
  return first_child_ != nullptr;
}

bool Cell::HasDoomedChildren() {
  Lock lock(lock_);
  return doomed_children_ > 0;
}

void Cell::LeaveParent() {
  if (parent_ == nullptr) return;
  bool last_awaited = false;
  {
    Lock lock(parent_->lock_);
    if (named()) {
      parent_->extras().named_children.erase(this);
    } else if (auto* index = IndexIn(parent_->extras_if_any())) {
      index->erase(name_);
    }
    *sibling_link_ = next_sibling_;
    if (next_sibling_ != nullptr) next_sibling_->sibling_link_ = sibling_link_;
    sibling_link_ = nullptr;
    last_awaited = doomed_ && --parent_->doomed_children_ == 0;
  }
  // Any signal makes it look at its phase again.
  if (last_awaited) parent_->Signal([](Cell&) {});
}

void Cell::AddWatcher(const AnyRef& watcher) {
  {
    Lock lock(lock_);
    if (!mourned_) {
      extras().watchers.insert(watcher);
      return;
    }
  }
  watcher.recipient()->OnTerminated(self());
}

void Cell::RemoveWatcher(const AnyRef& watcher) {
  Lock lock(lock_);
  if (CellExtras* more = extras_if_any()) more->watchers.erase(watcher);
}

void Cell::NotifyWatchers() {
  CellExtras* more = nullptr;
  absl::flat_hash_set<AnyRef> watchers;
  {
    Lock lock(lock_);
    mourned_ = true;
    more = extras_if_any();
    if (more == nullptr) return;
    watchers.swap(more->watchers);
  }
  for (const AnyRef& watcher : watchers)
    watcher.recipient()->OnTerminated(self());
}

void Cell::Watch(const AnyRef& actor, Message notice) {
  if (!actor || actor.recipient() == this) return;
  if (extras().watched.insert_or_assign(actor, std::move(notice)).second)
    actor.recipient()->AddWatcher(self());
}

void Cell::Unwatch(const AnyRef& actor) {
  if (CellExtras* more = extras_if_any();
      more != nullptr && more->watched.erase(actor) > 0) {
    actor.recipient()->RemoveWatcher(self());
  }
}

void Cell::UnwatchAll() {
  for (const auto& [actor, notice] : std::exchange(extras().watched, {}))
    actor.recipient()->RemoveWatcher(self());
}

void Cell::OnTerminated(const AnyRef& actor) {
  Post([actor](Cell& self) {
    auto entry = self.extras().watched.extract(actor);
    if (!entry) return;
    Message notice = entry.mapped() ? std::move(entry.mapped())
                                    : Message::Of(Terminated{actor});
    self.DispatchAsMail(std::move(notice));
  });
}

}  // namespace troupe::internal
