//! A prefix in an S3-compatible bucket, with conditional writes and multipart uploads.

use std::io::Read;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use base64::Engine;
use md5::{Digest as _, Md5};
use rusty_s3::actions::{CreateMultipartUpload, ListObjectsV2};
use rusty_s3::{Bucket, Credentials, S3Action, UrlStyle};

use super::aws::AwsProfile;
use super::web::parse_url;
use super::{Backend, FileInfo, Headers, Life, When};
use crate::support::http::{
    Content, Download, Fault, HttpRequest, Reply, element, media_type, retry,
};

/// A larger file goes in parts of this size, each retried alone.
const PART: u64 = 16 << 20;
const MOST_PARTS: u64 = 10_000;
const SIGNED_FOR: Duration = Duration::from_secs(60 * 60);
const DIGEST: &str = "x-amz-meta-sha256";

type Pairs = Vec<(String, String)>;

/// What is not set here comes from the AWS variables and files.
#[derive(Default)]
pub struct S3Options {
    pub endpoint: Option<String>,
    pub region: Option<String>,
    pub profile: Option<String>,
    pub headers: Headers,
}

pub struct S3 {
    bucket: Bucket,
    /// Empty, or ends in `/`.
    prefix: String,
    credentials: Option<Credentials>,
    headers: Headers,
    /// Cleared once the server has said that it has no conditional writes.
    conditional: AtomicBool,
}

impl S3 {
    /// `location` is `BUCKET` or `BUCKET/PREFIX`, with or without `s3://`.
    pub fn new(location: &str, options: S3Options) -> Result<Self> {
        let location = location.strip_prefix("s3://").unwrap_or(location).trim_end_matches('/');
        let (name, prefix) = location.split_once('/').unwrap_or((location, ""));
        ensure!(
            crate::support::files::is_inside(location)
                && name.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c)),
            "expected BUCKET or BUCKET/PREFIX; a server's URL goes under `endpoint`"
        );
        let profile = AwsProfile::load(options.profile.as_deref());
        let setting = |own: Option<String>, variables, key| own.or(profile.setting(variables, key));
        let region = setting(options.region, &["AWS_REGION", "AWS_DEFAULT_REGION"], "region");
        let region = region.unwrap_or_else(|| "us-east-1".to_owned());
        ensure!(
            region.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)),
            "`{region}` is not a region"
        );
        let variables = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"];
        let endpoint = setting(options.endpoint, &variables, "endpoint_url");
        let style = profile.setting(&[], "addressing_style");
        Ok(Self {
            bucket: bucket(name, region, endpoint.as_deref(), style.as_deref())?,
            prefix: if prefix.is_empty() { String::new() } else { format!("{prefix}/") },
            credentials: profile.credentials()?,
            headers: options.headers,
            conditional: AtomicBool::new(true),
        })
    }

    pub fn has_credentials(&self) -> bool {
        self.credentials.is_some()
    }

    fn key(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    fn page(&self, prefix: &str, query: (&str, &str)) -> Result<String> {
        let mut action = self.bucket.list_objects_v2(self.credentials.as_ref());
        action.with_prefix(self.key(prefix));
        action.with_delimiter("/");
        action.query_mut().insert(query.0, query.1);
        self.read(action)?.ok()?.text()
    }

    fn read<'a>(&self, action: impl S3Action<'a>) -> Result<Reply> {
        let reply = signed(action, &[]).send()?;
        if let (301 | 400, Some(region)) = (reply.status(), reply.header("x-amz-bucket-region")) {
            ensure!(
                region == self.bucket.region(),
                "{} is in {region}; set AWS_REGION, or the destination's `region`",
                self.place()
            );
        }
        Ok(reply)
    }

    /// Sends the request that makes a file appear. `None` if its condition did not hold.
    fn commit(
        &self,
        key: &str,
        when: &When,
        send: impl Fn(Pairs) -> Result<Reply>,
    ) -> Result<Option<Reply>> {
        let send = |condition: Pairs| {
            let reply = send(condition)?;
            match (reply.status(), when) {
                (412, _) | (404, When::Unchanged(_)) => Ok(None),
                // Another write of this key is under way, and may yet fail.
                (409, _) => Err(Fault::down(reply.error()).into()),
                _ => reply.ok().map(Some),
            }
        };
        let Some(condition) = when.header().filter(|_| self.conditional.load(Ordering::Relaxed))
        else {
            return send(Vec::new());
        };
        match (send(vec![condition.clone()]), when) {
            // Alibaba OSS says this under 400, and others under 501.
            (Err(error), _) if error.to_string().replace(' ', "").contains("NotImplemented") => {
                self.conditional.store(false, Ordering::Relaxed);
                send(Vec::new())
            }
            // Ceph, and so many hosts' buckets, matches a tag only without its quotes. Others
            // refuse it that way, so it is tried only where the refusal was plainly wrong.
            (Ok(None), When::Unchanged(tag)) if self.tag(key)?.as_ref() == Some(tag) => {
                send(vec![(condition.0, tag.trim_matches('"').to_owned())])
            }
            (answer, _) => answer,
        }
    }

    fn tag(&self, key: &str) -> Result<Option<String>> {
        let reply = self.read(self.bucket.head_object(self.credentials.as_ref(), key))?;
        Ok(reply.found()?.and_then(|reply| reply.download().revision))
    }

    fn put_parts(&self, key: &str, id: &str, content: &Content, when: &When) -> Result<bool> {
        let login = self.credentials.as_ref();
        let step = PART.max(content.size.div_ceil(MOST_PARTS));
        let mut tags = Vec::new();
        for (number, start) in (1..).zip((0..content.size).step_by(usize::try_from(step)?)) {
            let size = step.min(content.size - start);
            let md5 = [md5_header(content, start, size)?];
            tags.push(retry(|| {
                let request = signed(self.bucket.upload_part(login, key, number, id), &md5);
                let reply = request.send_stream(size, || content.send_slice(start, size))?.ok()?;
                Ok(reply.header("etag").context("the server gave a part no ETag")?.to_owned())
            })?);
        }
        let action = || {
            self.bucket.complete_multipart_upload(login, key, id, tags.iter().map(String::as_str))
        };
        let send = |pairs: Pairs| signed(action(), &pairs).send_bytes(action().body().as_bytes());
        let Some(reply) = self.commit(key, when, send)? else { return Ok(false) };
        // S3 sends its 200 before it has joined the parts.
        match element(&reply.text()?, "Code") {
            Some(code) => {
                Err(Fault::down(format_args!("joining the parts of {key}: {code}")).into())
            }
            None => Ok(true),
        }
    }

    fn abort(&self, key: &str, id: &str) -> Result<()> {
        let action = self.bucket.abort_multipart_upload(self.credentials.as_ref(), key, id);
        let reply = signed(action, &[]).send()?;
        // It takes a permission of its own, which publishing doesn't need.
        if reply.status() == 403 { Ok(()) } else { reply.found().map(drop) }
    }
}

/// `style` is the AWS profile's `addressing_style`.
fn bucket(
    name: &str,
    region: String,
    endpoint: Option<&str>,
    style: Option<&str>,
) -> Result<Bucket> {
    let china = if region.starts_with("cn-") { ".cn" } else { "" };
    let amazon = format!("https://s3.{region}.amazonaws.com{china}");
    let mut url = parse_url(endpoint.unwrap_or(&amazon)).context("the S3 endpoint")?;
    // R2's dashboard shows its endpoint with the bucket at the end.
    if url.host_str().is_some_and(|host| host.ends_with(".r2.cloudflarestorage.com")) {
        url.set_path("");
    }
    // Amazon's certificate does not cover a name with dots, and old names need not suit a host.
    let fits_host = name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    let in_host = match style {
        Some("virtual") => url.domain().is_some(),
        Some("path") => false,
        _ => endpoint.is_none() && fits_host,
    };
    let style = if in_host { UrlStyle::VirtualHost } else { UrlStyle::Path };
    Ok(Bucket::new(url, style, name.to_owned(), region)?)
}

fn signed<'a, A: S3Action<'a>>(mut action: A, headers: &[(String, String)]) -> HttpRequest {
    for (name, value) in headers {
        action.headers_mut().insert(name.clone(), value.clone());
    }
    HttpRequest::new(A::METHOD.to_str(), action.sign(SIGNED_FOR)).headers(headers)
}

/// Has the server refuse bytes that were damaged on the way. Every S3 server checks this one.
fn md5_header(content: &Content, start: u64, size: u64) -> Result<(String, String)> {
    let mut bytes = Vec::new();
    content.slice(start, size)?.read_to_end(&mut bytes)?;
    Ok(("content-md5".into(), base64::engine::general_purpose::STANDARD.encode(Md5::digest(bytes))))
}

impl Backend for S3 {
    fn place(&self) -> String {
        format!("s3://{}/{}", self.bucket.name(), self.prefix).trim_end_matches('/').to_owned()
    }

    fn check(&self) -> Result<()> {
        self.page("", ("max-keys", "1")).map(drop)
    }

    fn stat(&self, name: &str) -> Result<Option<FileInfo>> {
        let key = self.key(name);
        let action = self.bucket.head_object(self.credentials.as_ref(), &key);
        FileInfo::of(self.read(action)?, name, DIGEST)
    }

    fn open(&self, name: &str) -> Result<Option<Download>> {
        let key = self.key(name);
        let action = self.bucket.get_object(self.credentials.as_ref(), &key);
        Ok(self.read(action)?.found()?.map(Reply::download))
    }

    fn list(&self, prefix: &str) -> Result<Vec<FileInfo>> {
        let (mut entries, mut xml) = (Vec::new(), self.page(prefix, ("max-keys", "1000"))?);
        let mut pages = crate::support::limit::Pages::default();
        loop {
            pages.add(xml.as_bytes()).map_err(|error| error.context(self.place()))?;
            let page = ListObjectsV2::parse_response(&xml)
                .map_err(|error| anyhow!("{} sent a malformed listing: {error}", self.place()))?;
            entries.extend(page.contents.into_iter().filter_map(|object| {
                let name = object.key.strip_prefix(&self.prefix)?.to_owned();
                Some(FileInfo { name, size: object.size, sha256: None })
            }));
            let Some(token) = page.next_continuation_token else { return Ok(entries) };
            let next = retry(|| self.page(prefix, ("continuation-token", &token)))?;
            ensure!(next != xml, "{} sends the same page of its listing again", self.place());
            xml = next;
        }
    }

    fn put(&self, name: &str, content: &Content, when: &When, life: Life) -> Result<bool> {
        let (key, login) = (self.key(name), self.credentials.as_ref());
        let mut headers = vec![
            ("content-type".to_owned(), media_type(name).to_owned()),
            (DIGEST.to_owned(), content.sha256.to_string()),
        ];
        headers.retain(|(name, _)| self.headers.of(life).iter().all(|(own, _)| own != name));
        headers.extend_from_slice(self.headers.of(life));
        if content.size <= PART {
            headers.push(md5_header(content, 0, content.size)?);
            let send = |condition: Pairs| {
                signed(self.bucket.put_object(login, &key), &[&headers[..], &condition].concat())
                    .send_content(content)
            };
            return Ok(self.commit(&key, when, send)?.is_some());
        }
        let action = self.bucket.create_multipart_upload(login, &key);
        let xml = signed(action, &headers).send()?.ok()?.text()?;
        let upload = CreateMultipartUpload::parse_response(&xml)
            .map_err(|error| anyhow!("{} did not start an upload: {error}", self.place()))?;
        let written = self.put_parts(&key, upload.upload_id(), content, when);
        if !matches!(written, Ok(true)) {
            // Parts are billed until then. If this fails too, the rerun sweeps them.
            let _ = self.abort(&key, upload.upload_id());
        }
        written
    }

    fn remove(&self, name: &str) -> Result<()> {
        let key = self.key(name);
        let action = self.bucket.delete_object(self.credentials.as_ref(), &key);
        signed(action, &[]).send()?.found().map(drop)
    }

    fn sweep(&self, name: &str) -> Result<()> {
        let key = self.key(name);
        // ListMultipartUploads, which the library lacks, is a GET of the bucket.
        let mut action = self.bucket.get_object(self.credentials.as_ref(), "");
        action.query_mut().insert("uploads", "");
        action.query_mut().insert("prefix", key.as_str());
        let reply = signed(action, &[]).send()?;
        // This too takes a permission that publishing doesn't need.
        let xml = if reply.status() == 200 { reply.text()? } else { String::new() };
        let uploads = xml.split("<Upload>").filter(|upload| element(upload, "Key") == Some(&key));
        uploads
            .filter_map(|upload| element(upload, "UploadId"))
            .try_for_each(|id| self.abort(&key, id))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_bucket_is_addressed_as_its_service_wants() {
        let (r2, oss) = ("https://id.r2.cloudflarestorage.com/acme", "https://oss.example");
        for (name, endpoint, style, url) in [
            ("acme", None, None, "https://acme.s3.eu-west-1.amazonaws.com/"),
            ("get.acme", None, None, "https://s3.eu-west-1.amazonaws.com/get.acme/"),
            ("Old_Name", None, None, "https://s3.eu-west-1.amazonaws.com/Old_Name/"),
            ("acme", Some(r2), None, "https://id.r2.cloudflarestorage.com/acme/"),
            ("acme", Some(oss), Some("virtual"), "https://acme.oss.example/"),
            ("acme", Some("http://127.0.0.1/s3"), Some("virtual"), "http://127.0.0.1/s3/acme/"),
        ] {
            let bucket = super::bucket(name, "eu-west-1".into(), endpoint, style).unwrap();
            assert_eq!(bucket.base_url().as_str(), url);
        }
    }
}
