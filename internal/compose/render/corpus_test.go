package render

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"paddock.dev/paddock/internal/compose/fieldpath"
	"paddock.dev/paddock/internal/manifest"
)

// corpus holds other projects' compositions, beside the repository.
const corpus = "../../../../shared/corpus/composition/open"

func parse(t *testing.T, text string) []*unstructured.Unstructured {
	t.Helper()
	objects, err := manifest.Read(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

// expect checks lines of the form "OBJECT PATH = JSON". OBJECT is a template's name, or Kind for
// the first of a kind. PATH ~ TEXT looks for a substring, and the JSON may be "absent".
func expect(t *testing.T, result *Result, lines string) {
	t.Helper()
	objects := map[string]any{}
	for _, obj := range result.Objects {
		objects[obj.GetAnnotations()["crossplane.io/composition-resource-name"]] = obj.Object
		if objects[obj.GetKind()] == nil {
			objects[obj.GetKind()] = obj.Object
		}
	}
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		words := strings.SplitN(strings.TrimSpace(line), " ", 4)
		path, err := fieldpath.Parse(words[1])
		if err != nil {
			t.Fatal(err)
		}
		got := "absent"
		if value, found, _ := path.Get(objects[words[0]]); found {
			text, _ := json.Marshal(value)
			got = string(text)
		}
		if got != words[3] && (words[2] != "~" || !strings.Contains(got, words[3])) {
			t.Errorf("%s %s is %s, want %s", words[0], words[1], got, words[3])
		}
	}
}

func TestCorpus(t *testing.T) {
	const named = "metadata: {name: x, annotations: {crossplane.io/composition-resource-name: "
	cases := []struct {
		set, status, observed string
		composed, warnings    int
		want                  string
	}{
		{set: "v11-azure-postgres", composed: 3, want: `
			postgresqlserver spec.forProvider.storageProfile.storageMB = 20480
			postgresqlserver metadata.labels = {"crossplane.io/claim-name":"my-db","crossplane.io/claim-namespace":"default","crossplane.io/composite":"my-db"}
			resourcegroup metadata.ownerReferences[0].kind = "CompositePostgreSQLInstance"
			CompositePostgreSQLInstance status.conditions[0].message = "Unready resources: firewallrule, postgresqlserver, resourcegroup"`},
		{set: "v11-aws-network", composed: 8, want: `
			VPC metadata.labels[networks.aws.platformref.crossplane.io/network-id] = "platform-ref-aws-network"
			VPC metadata.annotations = absent
			Subnet metadata.labels.zone = "us-west-2a"`},
		{set: "helm-wordpress-cluster", composed: 6, want: `
			GKECluster metadata.annotations[crossplane.io/external-name] = "hc-mycluster"
			GKECluster spec.forProvider.initialClusterVersion = "1.18"
			NodePool spec.forProvider.version = "1.18"
			CloudSQLInstance spec.forProvider.settings.dataDiskSizeGb = absent
			ProviderConfig metadata.name = "mycluster"
			Release spec.providerConfigRef.name = "mycluster"`},
		{set: "aws-redis", composed: 2, warnings: 1, want: `
			SecurityGroup kind = absent
			CacheSubnetGroup spec.forProvider.subnetIds = ["subnet-abcd1234","subnet-1234abcd"]
			ReplicationGroup spec.forProvider.numCacheClusters = 2
			ReplicationGroup spec.forProvider.cacheNodeType = "cache.t4g.medium"
			ReplicationGroup spec.forProvider.replicationGroupDescription = "rediscluster-example RedisCluster"`},
		{set: "aws-redis", status: "{vpcId: vpc-1}", composed: 3, want: `
			SecurityGroup spec.forProvider.vpcId = "vpc-1"
			SecurityGroup spec.forProvider.groupName = "rediscluster-example-rediscluster"`},
		// This claim has a region, which its definition lacks.
		{set: "aws-irsa-environment", composed: 1, warnings: 2, want: `
			iam-role metadata.annotations[crossplane.io/awsaccountid] = "123"
			iam-role spec.providerConfigRef.name = "aws-provider-config"
			iam-role spec.forProvider.assumeRolePolicy = ""`},
		{
			set: "aws-irsa-environment", status: "{awsAccountID: '123', eksOIDC: oidc, roleArn: arn}", composed: 2, warnings: 1,
			observed: "{apiVersion: iam.aws.upbound.io/v1beta1, kind: Role, " + named +
				"iam-role, crossplane.io/awsaccountid: '123', crossplane.io/eksoidc: oidc}}, status: {atProvider: {arn: 'arn:aws:iam::123:role/app'}}}",
			want: `
			XIRSA status.roleName = "app"
			iam-role spec.forProvider.assumeRolePolicy ~ arn:aws:iam::123:oidc-provider/oidc
			iam-role spec.forProvider.assumeRolePolicy ~ system:serviceaccount:default:irsa-example
			service-account spec.forProvider.manifest.metadata = {"annotations":{"eks.amazonaws.com/role-arn":"arn"},"name":"irsa-example","namespace":"default"}`,
		},
		{set: "terraform-subnet", composed: 2, warnings: 1, want: `
			vpc-data-source spec.forProvider.vars = [{"key":"vpcName","value":"nonblockingvpc"}]`},
		{set: "terraform-subnet", status: "{block: blockmenot}", composed: 3, want: `
			vpc-blocked metadata.name = "blockmenotnonblockingvpc"`},
		{set: "pipeline-bucket", composed: 1, want: `
			bucket spec = {"forProvider":{"region":"us-east-2"}}
			bucket metadata.generateName = "example-xr-"
			bucket metadata.labels = {"crossplane.io/composite":"example-xr"}`},
		{set: "pipeline-azure-mariadb", composed: 3, want: `
			mariadlserver spec.forProvider.storageMb = 5120
			mariadlserver metadata.name = "configuration-azure-database-mariadb"
			mariadlserver spec.deletionPolicy = "Delete"
			mariadlserver spec.writeConnectionSecretToRef.namespace = "upbound-system"
			database metadata.name = "upbound"`},
		{
			set: "pipeline-aws-eks", composed: 14, warnings: 4,
			observed: "{apiVersion: eks.aws.upbound.io/v1beta1, kind: Cluster, " + named +
				"kubernetesCluster}}, status: {atProvider: {roleArn: 'arn:aws:iam::42:role/r', identity: [oidc: [issuer: 'https://id']]}}}",
			want: `
			XEKS status.eks = {"accountId":"42","oidc":"https://id","oidcUri":"id"}
			nodeGroupPublic spec.forProvider.scalingConfig = [{"desiredSize":3,"maxSize":100,"minSize":1}]
			nodeGroupPublic spec.forProvider.instanceTypes = ["t3.small"]
			irsaSettings metadata.name = "configuration-aws-eks-irsa-settings"
			awsAuth spec.forProvider.manifest.data.mapUsers ~ userarn: userArn
			awsAuth spec.forProvider.manifest.data.mapRoles = absent`,
		},
		{set: "v2-namespaced", composed: 1, want: `
			nop-resource metadata.namespace = "default"
			nop-resource metadata.annotations.cool-field = "I'm existing!"
			nop-resource metadata.annotations.setting = "original"`},
	}
	for _, c := range cases {
		t.Run(c.set, func(t *testing.T) {
			read := func(name string) []*unstructured.Unstructured {
				text, err := os.ReadFile(filepath.Join(corpus, c.set, name))
				if err != nil && (name != "xrd.yaml" || !errors.Is(err, fs.ErrNotExist)) {
					t.Fatal(err)
				}
				return parse(t, string(text))
			}
			files := Files{
				Composite: read("xr.yaml"), Composition: read("composition.yaml"), Definition: read("xrd.yaml"),
				Observed: parse(t, c.observed), Namespace: "default",
				Extra: parse(t, "{apiVersion: apiextensions.crossplane.io/v1alpha1, kind: EnvironmentConfig, metadata: {name: cluster}, data: {awsAccountID: '123', eksOIDC: oidc}}"),
			}
			if c.status != "" {
				files.Composite[0].Object["status"] = parse(t, "{apiVersion: v1, kind: A, status: "+c.status+"}")[0].Object["status"]
			}
			result, err := Render(files)
			if err != nil {
				t.Fatal(err)
			}
			if len(result.Objects)-1 != c.composed || len(result.Warnings) != c.warnings || len(result.Faults) > 0 {
				t.Errorf("got %d objects, the warnings %q and the faults %v", len(result.Objects)-1, result.Warnings, result.Faults)
			}
			expect(t, result, c.want)
		})
	}
}
