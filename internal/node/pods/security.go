package pods

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"
	corev1 "k8s.io/api/core/v1"

	"paddock.dev/paddock/internal/node/image"
	"paddock.dev/paddock/internal/node/runtime"
)

// Capabilities count only inside the sandbox's own kernel.
var (
	defaultCapabilities = strings.Fields(`AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE
		SETFCAP SETGID SETPCAP SETUID SYS_CHROOT`)
	otherCapabilities = strings.Fields(`AUDIT_CONTROL AUDIT_READ BLOCK_SUSPEND BPF CHECKPOINT_RESTORE DAC_READ_SEARCH
		IPC_LOCK IPC_OWNER LEASE LINUX_IMMUTABLE MAC_ADMIN MAC_OVERRIDE NET_ADMIN NET_BROADCAST NET_RAW PERFMON SYSLOG
		SYS_ADMIN SYS_BOOT SYS_MODULE SYS_NICE SYS_PACCT SYS_PTRACE SYS_RAWIO SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG WAKE_ALARM`)
)

// confine applies the Pod's and the container's securityContext. lookup resolves a user against the
// image, whose own is imageUser.
func confine(target *runtime.Container, pod *corev1.Pod, c *corev1.Container, imageUser string, lookup func(string) (image.User, error)) error {
	shared := cmp.Or(pod.Spec.SecurityContext, &corev1.PodSecurityContext{})
	own := cmp.Or(c.SecurityContext, &corev1.SecurityContext{})

	if uid := cmp.Or(own.RunAsUser, shared.RunAsUser); uid != nil {
		imageUser = strconv.FormatInt(*uid, 10)
	}
	user, err := lookup(imageUser)
	if err != nil {
		return err
	}
	if isTrue(cmp.Or(own.RunAsNonRoot, shared.RunAsNonRoot)) && user.UID == 0 {
		return errors.New("runAsNonRoot is set, and the container would run as root")
	}
	if gid := cmp.Or(own.RunAsGroup, shared.RunAsGroup); gid != nil {
		user.GID = uint32(*gid)
	}
	groups := []uint32{user.GID}
	if policy := shared.SupplementalGroupsPolicy; policy == nil || *policy != corev1.SupplementalGroupsPolicyStrict {
		groups = append(groups, user.Groups...)
	}
	for _, gid := range shared.SupplementalGroups {
		groups = append(groups, uint32(gid))
	}
	if shared.FSGroup != nil {
		groups = append(groups, uint32(*shared.FSGroup))
	}
	slices.Sort(groups)

	target.User = specs.User{UID: user.UID, GID: user.GID, AdditionalGids: slices.Compact(groups)}
	target.Capabilities = capabilities(cmp.Or(own.Capabilities, &corev1.Capabilities{}))
	target.ReadOnlyRoot = isTrue(own.ReadOnlyRootFilesystem)
	target.NoNewPrivileges = own.AllowPrivilegeEscalation != nil && !*own.AllowPrivilegeEscalation
	return nil
}

// capabilities applies ALL first and then the named ones, drops last, as container runtimes do.
func capabilities(change *corev1.Capabilities) (granted []string) {
	names := func(list []corev1.Capability, name string) bool {
		return slices.ContainsFunc(list, func(c corev1.Capability) bool {
			return strings.TrimPrefix(strings.ToUpper(string(c)), "CAP_") == name
		})
	}
	for _, name := range slices.Concat(defaultCapabilities, otherCapabilities) {
		base := (slices.Contains(defaultCapabilities, name) || names(change.Add, "ALL")) && !names(change.Drop, "ALL")
		if (base || names(change.Add, name)) && !names(change.Drop, name) {
			granted = append(granted, "CAP_"+name)
		}
	}
	return granted
}

func isTrue(b *bool) bool { return b != nil && *b }
